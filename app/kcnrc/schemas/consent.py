"""Tells a refusal from a reference to consent, such as `Form 12` or `No. 1234`. A refusal erases faces."""

import re

from kcnrc.schemas.spelling import as_seen, folded

_NO = r"no|n|false|f|0|off|nein|non|nee|nej|nie|nao|нет|否|いいえ"
_ACT = r"refus(e|al)|decline|withdraw(al)?|revoke|revocation|opt ?out|deny|reject|object(ion)?|widerruf|refus"
_DONE = (
    r"refuse[ds]|decline[ds]|withdr(awn|ew|aws)|revoked|opt(ed|s) ?out|denied|rejected|objected|withheld|"
    r"(no|not|never|without|doesnt|didnt) (consent(ed)?|given|granted|agreed?)|widerrufen|abgelehnt|verweigert"
)
_WHOLE = re.compile(rf"(consent:? )?(({_NO})([.!]| ?[,;(].*| [-\u2013] .*| thanks)?|({_ACT})( on)?\b[\W\d]*)")
_ANYWHERE = re.compile(rf"\b({_DONE})\b")
# As in `not withdrawn`, `valid until revoked`, and `withdrawn in May, renewed in June`.
_UNDONE = re.compile(
    rf"\b(not|never|until|unless|if|be|bis) (yet |been )*({_DONE})\b|\b({_DONE})\b.*\b(renewed|again)\b"
)


def is_refusal(consent: str | None) -> bool:
    if not consent:
        return False
    parts = (re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])", " ", folded(part)) for part in as_seen(consent).split(","))
    text = " ".join(",".join(parts).split())
    return bool(_WHOLE.fullmatch(text) or _ANYWHERE.search(_UNDONE.sub("", text)))
