"""`rayem explain`: why a record is in its cluster, or why two records were merged or stayed apart."""

from rayem.commands.arguments import folder_of, invoke, scratch_folder
from rayem.commands.keywords import ExplainKeywords, Path
from rayem.errors import InputError
from rayem.explaining.explanation import Explanation
from rayem.explaining.reasons import TwoRecords, explain_record
from rayem.explaining.resolved import Resolved
from rayem.explaining.score_parts import Blanking
from rayem.invocation.config import ConfigSource
from rayem.invocation.invocation import storage_faults
from rayem.storage import Location


def explain(
    resolved: Path, record: str | int, other: str | int | None = None, *, config: ConfigSource = None
) -> Explanation:
    """Explain one record of a resolution, or two. Each is given by its id, or as `source:id`.

    For one, the result has its cluster and its best rejected candidates. For two, it has what each column added to
    their score, and the links that joined them or the reason that they stayed apart.
    """
    invocation = invoke(config, {}, ExplainKeywords)
    stored = Resolved.open(folder_of(resolved))
    with storage_faults(stored.folder):
        one = stored.key_of(str(record))
        if other is None:
            return explain_record(stored, one)
        second = stored.key_of(str(other))
        if second == one:
            raise InputError(f"{record} and {other} are one record. Give two, or give it once.")
    images = stored.manifest["images"]
    with scratch_folder() as scratch, invocation.compute:
        blanking = Blanking(invocation.compute, scratch, Location(images) if images else None)
        return TwoRecords(stored, one, second).explained(blanking)
