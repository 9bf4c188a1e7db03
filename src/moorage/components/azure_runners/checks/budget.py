"""What polling costs of GitHub's API quota."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence

from moorage.base.notices import Notice, error, note, warning
from moorage.components.azure_runners.layout import Layout
from moorage.components.azure_runners.spec import AzureRunnersSpec, Pool

# The rest is for registering runners, at about four requests each, and for busy hours.
POLLING_SHARE = 0.8
# GitHub's secondary limit, which counts unchanged replies too.
REQUESTS_PER_MINUTE = 900
_MINUTE_LIMIT = f"the limit of {REQUESTS_PER_MINUTE} a minute, which ETags do not lift"
_LISTED_PER_PAGE = 30


def _per_poll(spec: AzureRunnersSpec, pool: Pool, organization_size: int) -> int:
    """Two lists of runs per repository, and the jobs of each run. Pools share no cache."""
    if named := spec.polled_by(pool):
        return 2 * len(named) + spec.github.active_runs
    listing = organization_size // _LISTED_PER_PAGE + 1
    return listing + 2 * organization_size + spec.github.active_runs


def per_hour(spec: AzureRunnersSpec, organization_size: int = 1) -> int:
    costs = (_per_poll(spec, pool, organization_size) / pool.polling_seconds for pool in spec.pools)
    return round(3600 * sum(costs))


def polls_everything(spec: AzureRunnersSpec) -> bool:
    return not all(map(spec.polled_by, spec.pools))


def _allowance(spec: AzureRunnersSpec) -> float:
    return spec.github.rate_limit_per_hour * POLLING_SHARE


def uses_etags(spec: AzureRunnersSpec) -> bool:
    if spec.github.etags == "auto":
        return polls_everything(spec) or per_hour(spec) > _allowance(spec)
    return spec.github.etags


def _slow_down(specs: Sequence[AzureRunnersSpec], organization_size: int, allowance: float) -> str:
    requests = sum(
        _per_poll(spec, pool, organization_size) for spec in specs for pool in spec.pools
    )
    seconds = math.ceil(3600 * requests / allowance)
    return f"Set pollingSeconds: {seconds} on every pool, or poll fewer repositories"


def _repositories_that_fit(spec: AzureRunnersSpec) -> int:
    size = 0
    while size < 10_000 and per_hour(spec, size + 1) <= _allowance(spec):
        size += 1
    return size


def notices(spec: AzureRunnersSpec, organization_size: int | None = None) -> Iterator[Notice]:
    """Without the organization's size, pools that poll all of it are counted at their least."""
    size, limit = organization_size or 1, spec.github.rate_limit_per_hour
    is_unknown = organization_size is None and polls_everything(spec)
    cost = per_hour(spec, size)
    usage = (
        f"polling takes {'at least' if is_unknown else 'about'} {cost:,} GitHub requests an hour"
    )
    over = f"{usage}, above {POLLING_SHARE:.0%} of the quota of {limit:,}"
    if cost > REQUESTS_PER_MINUTE * 60:
        cause = f"{usage}, above {_MINUTE_LIMIT}"
        fitting = min(REQUESTS_PER_MINUTE * 60, math.inf if uses_etags(spec) else _allowance(spec))
        yield error("spec.pools", cause, _slow_down([spec], size, fitting))
    elif cost > _allowance(spec) and not uses_etags(spec):
        cause = f"is off, and {over}. Once that is used up, no runner starts"
        yield error("spec.github.etags", cause, _slow_down([spec], size, _allowance(spec)))
    elif cost > _allowance(spec):
        cause = (
            f"{over}, so it relies on ETags. With them the scaler can miscount simultaneous runs "
            "of one repository"
        )
        yield warning("spec.github", cause, _slow_down([spec], size, _allowance(spec)))
    elif is_unknown:
        etags = "are on, in case there are more" if uses_etags(spec) else "are off"
        cause = (
            "is not set, so every repository of the organization is polled. The quota of "
            f"{limit:,} requests an hour fits {_repositories_that_fit(spec)} of them; ETags {etags}"
        )
        yield warning("spec.github.repositories", cause, "List those that use these runners")
    else:
        yield note("spec.github", f"{usage}, {cost / limit:.0%} of the quota of {limit:,}")


def _quota_of(spec: AzureRunnersSpec) -> Hashable:
    """GitHub counts by App installation, whichever of its keys signs. A token we know by place."""
    github = spec.github
    polling = github.scaler_auth or github
    if polling.app:
        return github.api_url.lower(), polling.app.installation_id
    return polling.secret.key_vault_id.lower(), polling.secret.secret_name.lower()


def shared_notices(ours: Layout, neighbours: Sequence[Layout]) -> Iterator[Notice]:
    """For installations that poll with one credential. The first of them speaks for all.

    `auto` does not turn ETags on for this, or a template would depend on the files beside it.
    """
    sharing = [one for one in neighbours if _quota_of(one.spec) == _quota_of(ours.spec)]
    if not sharing or any(one.key < ours.key for one in sharing):
        return
    specs = [one.spec for one in (ours, *sharing)]
    limit = min(spec.github.rate_limit_per_hour for spec in specs)
    allowance, cost = limit * POLLING_SHARE, sum(map(per_hour, specs))
    usage = (
        f"shares its credential with {', '.join(one.name for one in sharing)}. Together they poll "
        f"with {'at least' if any(map(polls_everything, specs)) else 'about'} {cost:,} GitHub "
        "requests an hour"
    )
    over = f"{usage}, above {POLLING_SHARE:.0%} of the quota of {limit:,}"
    fix = _slow_down(specs, 1, min(allowance, REQUESTS_PER_MINUTE * 60))
    if cost > REQUESTS_PER_MINUTE * 60:
        yield error("spec.github", f"{usage}, above {_MINUTE_LIMIT}", fix)
    elif sum(per_hour(spec) for spec in specs if not uses_etags(spec)) > allowance:
        cause = f"{over}. Once that is used up, no runner starts"
        yield error("spec.github", cause, f"{fix}, or set etags: true")
    elif cost > allowance:
        yield warning("spec.github", f"{over}, so they rely on ETags", fix)
    else:
        yield note("spec.github", f"{usage}, {cost / limit:.0%} of the quota of {limit:,}")
