"""Text formatting shared by several panels."""

from eyeline.annotation.identities import IdentityMap
from eyeline.annotation.timeline import UNMATCHED_PAIR, PairKey


def format_timestamp(seconds: float, decimals: int = 2) -> str:
    minutes, remainder_s = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    prefix = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{prefix}:{remainder_s:0{decimals + 3 if decimals else 2}.{decimals}f}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_pair_name(track_ids: PairKey, identities: IdentityMap) -> str:
    names = (identities.get_name(identity_id) for identity_id in sorted(track_ids, key=abs))
    return "No match" if track_ids == UNMATCHED_PAIR else " ↔ ".join(names)
