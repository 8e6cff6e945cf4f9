"""A job does the same as a command, over HTTP and on a worker, whether its options come with it or from a rule."""

import dataclasses
import re

import pytest

from routes.cases import CASES, Case
from routes.deployment import REQUESTS, ROUNDS, Deployment


def cases(condition=lambda case: True):
    chosen = [case for case in CASES.values() if condition(case)]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


def routes(*names: str):
    return pytest.mark.parametrize("route", names)


def has_options(case: Case) -> bool:
    return bool(case.flags)


def has_a_rule(case: Case) -> bool:
    return case.rule is not None


def changes_the_table(case: Case) -> bool:
    return case.job != "check" and (has_a_rule(case) or not has_options(case))


def test_every_job_that_the_server_offers_has_a_case(lake):
    _, document = lake.plain.daemon.call("openapi.json")
    job = document["components"]["schemas"]["Request"]["properties"]["job"]
    offered = job["enum"]
    assert set(offered) == {case.job for case in CASES.values() if has_options(case) and has_a_rule(case)}


@cases()
def test_the_options_change_what_the_command_does(lake, case):
    assert case.observe(lake.outcome(case, "command", "none")) == case.usual
    if has_options(case):
        assert case.observe(lake.outcome(case, "command", "given")) == case.changed != case.usual


@routes("post", "worker-post")
@cases(lambda case: has_a_rule(case) or not has_options(case))
def test_defaults(lake, case, route):
    """The worker's own rules have the case's options, and must not count."""
    assert lake.outcome(case, route, "none") == lake.outcome(case, "command", "none")


@routes("server", "post", "worker-server")
@cases(has_options)
def test_given_options(lake, case, route):
    assert lake.outcome(case, route, "given") == lake.outcome(case, "command", "given")


@routes("command", "server", "worker-post", *ROUNDS)
@cases(has_a_rule)
def test_options_of_a_rule(lake, case, route):
    assert lake.outcome(case, route, "rule") == lake.outcome(case, "command", "given")


@routes(*REQUESTS)
@cases(changes_the_table)
def test_dry_run(lake, case, route):
    foretold = lake.dry_run(lake.plain, route, case)
    assert foretold
    assert foretold == lake.dry_run(lake.plain, "command", case)


@routes(*ROUNDS)
@cases(lambda case: has_a_rule(case) and changes_the_table(case))
def test_dry_round(lake, case, route):
    preview = lake.dry_run(lake.ruled, route, case)
    if case.job != "compact":  # A round shows a plan under another key.
        assert preview == lake.dry_run(lake.plain, "command", case)


@routes(*REQUESTS)
def test_a_given_option_beats_the_rule_and_leaves_its_others(lake, route):
    case = CASES["expire-paimon"]
    asked = dataclasses.replace(case, flags=("--retain-last", "5"), request={"options": ["retain-last=5"]})
    assert case.observe(lake.run(lake.ruled, route, asked)) == (1, 5, False)


@routes("worker-post", "worker-round")
def test_a_worker_keeps_the_history_that_the_daemons_rule_asks_for(lake, temporal, tmp_path, route):
    case = dataclasses.replace(CASES["expire-paimon"], flags=(), request={})
    catalog = lake.tables[case.name].catalog
    month = [{"tables": "*", "options": {"expire": {"older-than": "30d", "retain-last": 1}}}]
    at_once = [{"tables": "*", "options": {"expire": {"older-than": "0", "retain-last": 1, "writer-grace": "0"}}}]
    with Deployment(tmp_path, {catalog.name: catalog.settings}, temporal, month, workers_rules=at_once) as deployment:
        assert case.observe(lake.run(deployment, route, case)) == (0, 6, False)


@routes(*REQUESTS)
def test_compact_takes_a_memory_limit(lake, route):
    case = CASES["compact-paimon"]
    asked = dataclasses.replace(case, flags=("--memory-limit", "64MiB"), request={"options": ["memory-limit=64MiB"]})
    assert lake.run(lake.plain, route, asked) == lake.outcome(case, "command", "none")


def test_a_rule_gives_compact_a_memory_limit(lake, temporal, tmp_path):
    case = dataclasses.replace(CASES["compact-paimon"], flags=(), request={})
    catalog = lake.tables[case.name].catalog
    rules = [{"tables": "*", "options": {"compact": {"memory-limit": "64MiB"}}}]
    with Deployment(tmp_path, {catalog.name: catalog.settings}, temporal, rules, workers_rules=[]) as deployment:
        for route in ("command", "post", "worker-post", "round"):
            assert lake.run(deployment, route, case) == lake.outcome(case, "command", "none"), route


AT_ONCE = ["older-than=0", "retain-last=1", "writer-grace=0"]
REFUSED = {
    "unknown key": ("partition", {"job": "compact", "partition": "id=1"}),
    "unknown option": ("older-then", {"job": "expire", "options": [*AT_ONCE, "older-then=30d"]}),
    "unknown option of compact": ("min-input-file", {"job": "compact", "options": ["min-input-file=9"]}),
    "unknown job": ("expires", {"job": "expires"}),
    "branch on expire": ("branch", {"job": "expire", "branch": "nope", "options": AT_ONCE}),
    "where on expire": ("where", {"job": "expire", "where": "id = 1", "options": AT_ONCE}),
    "partitions on expire-partitions": ("partitions", {"job": "expire-partitions", "partitions": "id=1"}),
    "columns on compact": ("columns", {"job": "compact", "columns": ["id"]}),
    "planner on analyze": ("planner", {"job": "analyze", "planner": "binpack"}),
    "option of another job": ("deep", {"job": "orphans", "options": ["deep=true"]}),
    "text for a boolean": ("full", {"job": "compact", "full": "yes"}),
    "number for text": ("branch", {"job": "compact", "branch": 7}),
    "text for a list": ("columns", {"job": "analyze", "columns": "id"}),
    "object for a list": ("options", {"job": "check", "options": {"deep": True}}),
    "text for dry_run": ("dry_run", {"job": "expire", "dry_run": "true", "options": AT_ONCE}),
    "word for a count": ("retain-last", {"job": "expire", "options": ["older-than=0", "retain-last=some"]}),
    "word for a boolean": ("deep", {"job": "check", "options": ["deep=very"]}),
    "word for a size": ("memory-limit", {"job": "compact", "options": ["memory-limit=plenty"]}),
}


@pytest.mark.parametrize(("name", "keys"), REFUSED.values(), ids=REFUSED)
def test_a_key_that_cannot_take_effect_is_refused_by_name(lake, name, keys):
    table = lake.tables["expire-paimon"]
    for daemon in (lake.plain.daemon, lake.plain.clustered):
        jobs = daemon.call("jobs?limit=1")
        status, answer = daemon.call("jobs", {"table": table.name} | keys)
        assert status == 400, answer
        assert re.search(rf"(?<![\w-]){name}(?![\w-])|--{name}\b", answer["error"]["message"])
        assert daemon.call("jobs?limit=1") == jobs


def test_a_dry_run_that_is_asked_for_as_an_option_commits_nothing(lake):
    table, daemon = lake.tables["compact-manifests-paimon"], lake.plain.daemon
    table.put_back()
    before = table.contents()
    status, answer = daemon.call("jobs", {"table": table.name, "job": "compact-manifests", "options": ["dry-run=true"]})
    if status == 202:
        daemon.result(answer)
    else:
        assert status == 400 and re.search("dry-run|options", answer["error"]["message"])
    assert table.contents() == before
