"""Where a command's text goes, and which stored replies came from elsewhere."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from receipts_exp.errors import InputError
from receipts_exp.events import tell
from receipts_exp.loopback import is_loopback
from receipts_exp.runner.job import Job
from receipts_exp.store.folder import RunFolder, own_groups
from receipts_exp.store.records import Call


def hosts_of(jobs: Iterable[Job], tracking_uri: str | None = None) -> dict[str, list[str]]:
    """For each host that gets text, what is there: the names of models, or MLflow."""
    found: dict[str, dict[str, None]] = {}
    for job in jobs:
        for model in job.models_used.values():
            found.setdefault(model.host, {})[model.name] = None
    if tracking_uri and not tracking_uri.startswith(("sqlite:", "file:", "/", ".")):
        address = urlsplit(tracking_uri)
        found.setdefault(address.netloc.rpartition("@")[2] or address.scheme or address.path, {})[
            "MLflow"
        ] = None
    return {host: list(names) for host, names in found.items()}


def where_text_goes(jobs: Iterable[Job], tracking_uri: str | None = None) -> str:
    places = [
        f"{host} ({' and '.join(names)}{', on this machine' if is_loopback(host) else ''})"
        for host, names in hosts_of(jobs, tracking_uri).items()
    ]
    return (
        f"The text goes to {' and '.join(places)}."
        if places
        else "No model is called, and no text is sent to one."
    )


def other_place(jobs: Sequence[Job], folder: RunFolder | None) -> str | None:
    """Why these jobs cannot join the folder, if a model would be both on this machine and hosted.

    A server on loopback may be a mock under the same name, so neither stands for the other.
    """
    seen: dict[tuple[str, str], dict[bool, str]] = {}
    if folder:
        folder.index.read()
        # Under a cap of 0 a folder from elsewhere is only scored again, and its address may be unknown.
        is_only_scored = jobs[0].policy.cap == 0 and not own_groups(folder)
        replies = {
            (call.reserve.stage, call.reserve.model, call.reserve.host): None
            for call in folder.index.calls.values()
            if call.attempt and call.was_served and not is_only_scored
        }
        for stage_name, name, host in replies:
            if host:
                seen.setdefault((stage_name, name), {})[is_loopback(host)] = host
    for job in jobs:
        for stage in job.task.spec.stages:
            model = job.models[stage.role]
            hosts = seen.setdefault((stage.name, model.name), {})
            if hosts and model.is_local not in hosts:
                return (
                    f"This run has {model.name} at {hosts[not model.is_local]}, "
                    f"and now also at {model.host}. "
                    "A model on this machine and a hosted one never stand for each other. Use another "
                    f"`name`, or give one of them another {stage.role}.name."
                )
            hosts[model.is_local] = model.host
    return None


def check_one_place(jobs: Sequence[Job], folder: RunFolder | None) -> None:
    if reason := other_place(jobs, folder):
        raise InputError(reason)


def note_other_hosts(jobs: Sequence[Job], calls: Iterable[Call]) -> None:
    """Say so if replies that one hosted address gave are reused for the same model at another."""
    models = {
        job.stage_ids[stage.name]: job.models[stage.role] for job in jobs for stage in job.task.spec.stages
    }
    moves = {
        (call.reserve.host, model.host): None
        for call in calls
        if call.attempt and (model := models.get(call.reserve.stage_id)) and not model.is_local
    }
    for then, now in moves:
        if then not in (None, now):
            tell(f"Note: The model was at {then}, and is now at {now}. Its stored replies are reused.")
