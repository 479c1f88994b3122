"""Store what a session ends with: its clusters, its model and the run that says how good they are."""

from dataclasses import asdict

from rayem import keys
from rayem.datasets.answers import say_what_checks_show
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.invocation.invocation import Invocation
from rayem.labelling.journal import NO, YES
from rayem.labelling.session import Session
from rayem.labelling.versions import judged
from rayem.matchers.stored import StoredModel
from rayem.notices import Notices
from rayem.resolution.stored import CLUSTERS
from rayem.run import Run, store_run
from rayem.storage import MANIFEST, Location, read_manifest
from rayem.tracking.runs import Tracker, TrialLog

IDENTITY = {"command": "label"}


def store_result(session: Session, tracker: Tracker, invocation: Invocation) -> Run:
    session.journal.refuse_if_edited()
    config, notices, out = invocation.config, invocation.notices, invocation.out
    version = session.version
    tracker = tracker.connect(notices)
    if any(each.label in (YES, NO) for each in session.journal.answers):
        say_what_checks_show(session.journal.as_read(Notices()), notices)
    if version.scores is None:
        notices.add("No answer that teaches is yes, so there is no model, and every record stays alone.")
    scores = judged(version, session.journal, session.checked)
    tables = Evaluator(session.design.population, config.audit, findings=Findings(notices)).run([scores]).tables()
    models = _stored_models(session, out)
    (out / CLUSTERS).write_table(version.resolution.clusters())
    source = session.design.source
    logs = [TrialLog(scores.trial, "finished", {"matcher": scores.matcher, "data": source.description})]
    settings = config.model_dump(mode="json", include={"read", "columns", "audit", "resolution", "label"})
    answers = session.journal.file.checksum() if session.journal.file.exists() else ""
    key = keys.sweep_key(session.design.key, [scores.trial, answers], config)
    about = {"key": key, "settings": settings, "data": source.description, "trials": list(map(asdict, logs))}
    run = store_run(out, tables, IDENTITY | about | notices.stored)
    with tracker.parent(key, out, settings | {"data": source.description}) as parent:
        tracker.log_trials(parent, logs, run.tables, models, run.report)
    return run


def _stored_models(session: Session, out: Location) -> dict[str, StoredModel]:
    """`models/` holds the latest version alone, so that `models/*` names it."""
    scores, models = session.version.scores, {}
    if scores:
        folder = out / "models" / scores.trial.name
        scores.trial.model.copy_folder_to(folder, but=MANIFEST)
        (folder / MANIFEST).write((scores.trial.model / MANIFEST).read())
        models[scores.trial.name] = StoredModel(folder)
    for folder in (out / "models").children():
        if (
            folder.name not in models
            and (session.table.out / "models" / folder.name).exists()
            and read_manifest(folder, "model")
        ):
            folder.remove()
    return models
