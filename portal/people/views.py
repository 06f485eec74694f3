import logging
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.views import LoginView, LogoutView
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from portal.accounts.access import PageRequest, public, requires
from portal.accounts.models import Role, User
from portal.pages import errors_on, note_done
from portal.people import tokens
from portal.people.attempts import ThrottledSignInForm

logger = logging.getLogger(__name__)


class SignInView(LoginView):
    template_name = "accounts/sign_in.html"
    form_class = ThrottledSignInForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(providers=settings.PORTAL_PROVIDERS.items(), **context)

    def form_invalid(self, form: Any) -> HttpResponse:
        return self.render_to_response(
            self.get_context_data(form=form), status=429 if form.is_throttled else 200
        )


sign_in = public(SignInView.as_view())
sign_out = requires(Role.VIEWER)(LogoutView.as_view())


@public
@require_GET
def sign_in_by_link(request: HttpRequest) -> HttpResponse:
    if user := tokens.redeem_sign_in_link(request.GET.get("key", "")):
        auth.login(request, user)
    elif not request.user.is_authenticated:
        messages.error(
            request, "That link has been used or has expired. `portal user link NAME` prints another."
        )
        return redirect("sign-in")
    return redirect("/")


@public
@require_GET
def sign_on(request: HttpRequest, provider_id: str, step: str) -> HttpResponse:
    """`step` is login or callback. allauth's views are imported late, as most portals never use them."""
    if provider_id not in settings.PORTAL_PROVIDERS:
        raise Http404("No such provider is set up.")
    from allauth.socialaccount.providers.openid_connect import views
    from requests import RequestException

    from portal.people.sign_on import turn_away

    try:
        return getattr(views, step)(request, provider_id)
    except (RequestException, KeyError) as error:
        logger.warning("Sign-on with %s failed: %r", provider_id, error)
        turn_away(request, "The provider cannot be reached, or does not speak OpenID Connect.")


class TokenForm(forms.Form):
    name = forms.CharField(label="What is it for?", max_length=100)
    role = forms.ChoiceField()
    days = forms.IntegerField(label="Days it lasts", initial=tokens.DEFAULT_DAYS)

    def __init__(self, user: User, data: QueryDict | None = None) -> None:
        super().__init__(data)
        self.fields["role"] = forms.ChoiceField(
            choices=[each for each in Role.choices if user.has_role(each[0])]
        )


@requires(Role.VIEWER)
@require_http_methods(["GET", "HEAD", "POST"])
def account(request: PageRequest) -> HttpResponse:
    user, secret = request.user, ""
    form = TokenForm(user, request.POST or None)
    if form.is_valid():
        with errors_on(form):
            _, secret = tokens.create_token(user, actor=user, **form.cleaned_data)
            form = TokenForm(user)
            note_done(request)
    context = {"form": form, "secret": secret, "tokens": tokens.tokens_managed_by(user)[:200]}
    return render(request, "accounts/account.html", context)


@requires(Role.VIEWER)
@require_POST
def revoke_token(request: PageRequest, pk: int) -> HttpResponse:
    tokens.revoke_token(get_object_or_404(tokens.tokens_managed_by(request.user), pk=pk), actor=request.user)
    messages.success(request, "The token is revoked.")
    return redirect("account")
