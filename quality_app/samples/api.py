from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from catalog_app.entries.selectors import visible_entry
from portal.accounts.models import Role
from portal.api.access import caller
from portal.api.answers import may_be_answered_later
from portal.work.slow_requests import ROW_QUERY
from quality_app.samples.services import sample_values


class SampleView(APIView):
    roles = {"post": Role.STEWARD}

    @extend_schema(request=None, responses={204: None})
    @may_be_answered_later(ROW_QUERY)
    def post(self, request: Request, pk: int) -> Response:
        """Look for personal data in a table's first rows. What is found joins `lineage/suspects`."""
        sample_values(visible_entry(caller(request), pk), actor=caller(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
