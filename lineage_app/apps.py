import functools

from django.apps import AppConfig


def _tables_used_by(sql: str) -> tuple[set[str], bool]:
    # The tracer takes a while to load, and few searches are SQL.
    from lineage_app.tracing import trace_sql

    trace = trace_sql(sql)
    return trace.reads | trace.written.keys(), not trace.unparsed


class LineageConfig(AppConfig):
    name = "lineage_app"
    verbose_name = "Lineage"

    def ready(self) -> None:
        from catalog_app.entries import changes
        from catalog_app.entries.tabs import Tab, further_tabs, inheritance_finders
        from catalog_app.search import cards, pasted_sql
        from lineage_app import retention
        from lineage_app.dbt import jobs as dbt_jobs
        from lineage_app.dbt import results as dbt_results
        from lineage_app.google import assumptions, job_history, links, views
        from lineage_app.graph import answers, copies, retrace, walks
        from lineage_app.openlineage import jobs as openlineage_jobs
        from lineage_app.personal_data import suspects
        from lineage_app.usage import deprecations
        from lineage_app.views.graph import entry_tab
        from lineage_app.views.usage import usage_tab
        from portal.operations.assumptions import probes
        from portal.people.restrictions import restriction_listeners
        from portal.sources.models import Source
        from portal.sources.runs import Stage, register_stage
        from portal.work import jobs, schedule

        google, dbt = Source.Kind.GOOGLE, Source.Kind.DBT
        for kinds, order, name, job, handler in (
            ([dbt], 10, "dbt project", dbt_jobs.JOB, dbt_jobs.import_project),
            ([google], 91, "query history", job_history.JOB, job_history.read_jobs),
            ([google], 92, "views", views.JOB, views.read_views),
            ([google], 93, "lineage", links.JOB, links.read_links),
            (
                [google, dbt, Source.Kind.FILES],
                94,
                "deleted tables",
                retention.DELETIONS_JOB,
                retention.follow_deletions,
            ),
        ):
            jobs.handlers[job] = handler
            for kind in kinds:
                register_stage(Stage(kind, order, name, job))
        jobs.handlers[retention.RETENTION_JOB] = retention.forget
        jobs.handlers[dbt_results.JOB] = dbt_results.store_results
        jobs.handlers[retrace.JOB] = retrace.trace_again
        jobs.handlers[openlineage_jobs.JOB] = openlineage_jobs.forward_events
        schedule.intervals[retention.RETENTION_JOB] = retention.FORGETS_EVERY
        schedule.tick_listeners.append(openlineage_jobs.start_forwarding)
        changes.followers["lineage"] = retention.follow_entries
        probes.update(assumptions.PROBES)
        for direction in walks.DIRECTIONS:
            cards.fact_finders[direction].append(functools.partial(answers.neighbours, direction))
        pasted_sql.tracers.append(_tables_used_by)
        further_tabs["lineage"] = Tab(
            "lineage/_tab.html", lambda entry: bool(entry.fqn_key) and entry.kind != "dataset", entry_tab
        )
        further_tabs["usage"] = Tab("lineage/_usage_tab.html", lambda entry: entry.is_table, usage_tab)
        changes.followers |= {"suspects": suspects.find_suspects, "deprecations": deprecations.announce}
        restriction_listeners.append(deprecations.unname_hidden_replacements)
        inheritance_finders.append(copies.inherited_by)
