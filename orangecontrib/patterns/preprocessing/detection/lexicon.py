"""Recognition of boolean, numeric and missing-value tokens, and of column roles by name."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

BLANK_TOKENS = frozenset({"", "?"})
MISSING_VALUE_TOKENS = BLANK_TOKENS | {"na", "n/a", "#n/a", "nan", "null", "-", "–", "—", "."}
"""Tokens for a missing number, boolean or id. As item labels, the non-blank ones are valid."""

PRESENT_CODE = 0
ABSENT_CODE = 1
MISSING_CODE = -1
UNRECOGNIZED_CODE = 2
"""The four results of `get_presence_code`. Callers index and compare with these exact values."""

_TRUE_TOKENS = {
    "1", "1.0", "true", "t", "yes", "y", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "si",
}  # fmt: skip
_FALSE_TOKENS = {"0", "0.0", "false", "f", "no", "n", "nein", "falsch", "non", "faux"}
_BOOLEAN_LETTER_SETS = ({"t", "f"}, {"y", "n"}, {"x"})
_NUMBER_PATTERN = re.compile(r"([-+−]?)([0-9][0-9.,' \xa0\u202f]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_CURRENCY_REGEX = r"(?:us|[acr])?\$|[€£¥₹₽₩₺]|usd|eur|gbp|chf|cad|aud|jpy|inr|pln|sek|kr\.?|zł|kč"
_MONEY_PATTERN = re.compile(
    rf"([-+−]?)(?:{_CURRENCY_REGEX}) ?(.+)|(.+?) ?(?:{_CURRENCY_REGEX})", re.IGNORECASE
)
_ID_SUFFIX_PATTERN = re.compile(r"[ _.-](?i:id)$|[a-z]I[Dd]$")
_PREFIXED_ID_PATTERN = re.compile(r"([^\W\d]{0,8}[-_#/ ]?)[0-9][-0-9/_]*(\.0)?")
_NAME_CACHE_SIZE = 4096
"""Each name is matched against many roles. The limit bounds memory on tables with many columns."""


def is_true_token(text: str) -> bool:
    """Return whether `text` is a token for true, such as "yes", "1" or "x", in any case."""
    return text.strip().casefold() in _TRUE_TOKENS


def is_false_token(text: str) -> bool:
    """Return whether `text` is a token for false, such as "no" or "0", in any case."""
    return text.strip().casefold() in _FALSE_TOKENS


def is_number(text: str) -> bool:
    """Return whether `text` is a number, with any decimal separator and digit grouping."""
    return _NUMBER_PATTERN.fullmatch(text.casefold()) is not None


def strip_currency(text: str) -> str:
    """Return the number in a `text` such as `$2.50` or `2,50 €`, or else `text` unchanged.

    The accounting notation `$ -` gives "0".
    """
    if not (match := _MONEY_PATTERN.fullmatch(text)):
        return text
    number = match[3] or match[1] + match[2]
    return "0" if number in ("-", "–", "—") else number if is_number(number) else text


def has_only_boolean_tokens(values: Iterable[str]) -> bool:
    """Return whether all of `values` are boolean or missing-value tokens.

    Single letters must come from one convention, so the category codes x, y and n do not qualify.
    """
    tokens = {value.strip().casefold() for value in values} - MISSING_VALUE_TOKENS
    letters = {token for token in tokens if len(token) == 1 and token.isalpha()}
    return tokens <= _TRUE_TOKENS | _FALSE_TOKENS and any(
        letters <= letter_set for letter_set in _BOOLEAN_LETTER_SETS
    )


def parse_presence(text: str) -> bool | None:
    """Return whether `text`, a boolean token or a quantity, means that the item is present.

    A missing-value token gives False, and any other text gives None.
    """
    token = text.strip().casefold()
    if token in _TRUE_TOKENS:
        return True
    if token in _FALSE_TOKENS or token in MISSING_VALUE_TOKENS:
        return False
    if match := _NUMBER_PATTERN.fullmatch(token) or _NUMBER_PATTERN.fullmatch(
        strip_currency(token)
    ):
        return match[1] in ("", "+") and any(digit in match[2] for digit in "123456789")
    return None


def get_presence_code(text: str) -> int:
    """Return `PRESENT_CODE`, `ABSENT_CODE`, `MISSING_CODE` or `UNRECOGNIZED_CODE` for `text`."""
    if text.casefold() in MISSING_VALUE_TOKENS:
        return MISSING_CODE
    return {True: PRESENT_CODE, False: ABSENT_CODE, None: UNRECOGNIZED_CODE}[parse_presence(text)]


def find_id_prefix(values: Iterable[str]) -> str | None:
    """Return the common prefix before the number in all `values` ("r" for r1, r2), or None."""
    prefixes = {
        match[1] if (match := _PREFIXED_ID_PATTERN.fullmatch(value)) else None for value in values
    }
    return prefixes.pop() if len(prefixes) == 1 else None


_ID_WORDS = "(id|no|nr|num|number|nummer|numero|key|code|ref)"
_ORDER_WORDS = (
    "(order|salesorder|receipt|invoice|transaction|trans|txn|basket|cart|ticket|bill|session|visit"
    "|purchase|bon|beleg|bestell|bestellung|rechnung|rechnungs|auftrag|auftrags|commande|facture"
    "|panier|pedido|factura|ordine|scontrino|racun|заказ|чек|订单)"
)
_PERSON_WORDS = (
    "(customer|cust|client|member|user|shopper|patient|student|person|kunde|kunden|cliente)"
)
_SUBJECT_WORDS = (
    f"({_PERSON_WORDS}|household|hh|hshd|subject|subj|participant|respondent|buyer|visitor|account"
    "|loyalty(card)?|card|membership|employee|haushalt|mitglied|patienten|hogar|socio|paciente"
    "|usuario|menage|klant|stranka|клиент|客户|顾客|会员|患者|用户)"
)
_ITEM_WORDS = (
    "(item|product|prod|article|artikel|produkt|produit|producto|articulo|produto|prodotto"
    "|izdelek|lineitem|товар|商品)"
)
_WEIGHT_WORDS = "(weights?|wts?|wgts?|wghts?|gewicht|gewichte|pesos?|poids|pond|utez|вес|权重)"

# By role, the regular expressions for its column names, in descending order of confidence.
# The role "fact" covers numeric metadata, such as a total or an age, that is not a quantity.
_ROLE_NAME_REGEXES = {
    "order": (f"{_ORDER_WORDS}id|id{_ORDER_WORDS}|tid", f"{_ID_WORDS}?{_ORDER_WORDS}{_ID_WORDS}?"),
    "person": (f"{_ID_WORDS}?{_PERSON_WORDS}({_ID_WORDS}|name)?",),
    "subject": (
        f"{_SUBJECT_WORDS}(unique)?({_ID_WORDS}|编号)|{_ID_WORDS}(de|del)?{_SUBJECT_WORDS}",
        f"{_SUBJECT_WORDS}(name|email)",
        _SUBJECT_WORDS,
    ),
    "id": ("id|index|rowid|recordid|uuid|unnamed0",),
    "reference": (".{4,}(id|code)",),
    "unnamed": ("(column|feature|unnamed)[0-9]+",),
    "item": (
        f"{_ITEM_WORDS}(name|title)",
        f"{_ITEM_WORDS}(purchased|bought)?",
        f"{_ITEM_WORDS}(description|desc)",
        f"{_ITEM_WORDS}s|goods",
        "description|bezeichnung",
        f"{_ITEM_WORDS}{_ID_WORDS}|{_ID_WORDS}{_ITEM_WORDS}|sku{_ID_WORDS}?|stockcode|barcode|ean|upc",
    ),
    "list": (
        f"{_ITEM_WORDS}(s|e|list)(purchased|bought)?|contents?|basket|cart|goods|purchases|tags",
    ),
    "quantity": (
        "((item|order|lineitem)?(quantity|qty)|units)(ordered|sold|purchased)?|count|menge|anzahl"
        "|quantite|cantidad",
    ),
    "price": (
        f"(unit|{_ITEM_WORDS}|sales?|selling|einzel|stuck)?(price|preis|prix|precio|prezzo|preco|cena)"
        "(each|perunit|unitaire|unitario|eur|usd|gbp)?",
    ),
    "amount": (
        f"(line|{_ITEM_WORDS})(total|amount|value|revenue|sum)",
        "(net|gross|total|sales)?(amount|sales|revenue|value)(eur|usd|gbp)?|betrag|umsatz|montant"
        "|importe|(sub)?total(price)?|gesamtpreis",
    ),
    "date": (f"{_ORDER_WORDS}?(date|day|datum|fecha|time|datetime|timestamp)",),
    "shop": (f"(shop|store|branch|till|filiale)({_ID_WORDS}|name)?",),
    # The values decide whether a column with one of these four roles has sampling weights.
    "final_weight": (f"(final|fin){_WEIGHT_WORDS}|{_WEIGHT_WORDS}(final|fin)",),
    "design_weight": (
        f"(p|d|an|psp|per|pers|hh|fnl|svy|samp|sampling|survey|design|probability|population|pop"
        f"|respondent|household|case|raked?|raking|poststrat(ification)?|calibrat(ed|ion)|expansion"
        f"|analysis|personen|haushalts|stichproben){_WEIGHT_WORDS}[0-9]*",
        f"{_WEIGHT_WORDS}(svy|sampling|survey|design|pop|raked|muestral|amostral|desondage)",
        "weight(ing)?factor|gewichtung(sfaktor)?|hochrechnungsfaktor|pondera(tion|cion|dor|cao)"
        "|factor(de)?expansion|wtss(all|nr|ps)?|wt(int|mec)[24]yr|llcpwt|pwgtp|weegfactor",
    ),
    "ambiguous_weight": (f"(sample|person){_WEIGHT_WORDS}|{_WEIGHT_WORDS}sample",),
    "bare_weight": (f"{_WEIGHT_WORDS}(w|wave)?[0-9]*",),
    # The role "physical" indicates that a weight in the same table is a measurement.
    "physical": (
        f"(body|parcel|package|{_ITEM_WORDS})?(height|ht|hgt|length|width|depth|diameter|volume|bmi"
        "|grosse|korpergrosse|hohe|lange|breite|altura|estatura|talla|taille|hauteur|visina)"
        "(mm|cm|m|in|inches|ft)?",
        f"(initial|start|baseline|birth|net|gross|dry){_WEIGHT_WORDS}"
        f"|{_WEIGHT_WORDS}(initial|start|baseline|before|unit)",
        "(parcel|package|shipment|shipping|freight|postage|carrier|tracking).*",
    ),
    "fact": ("(grand|sub|unit)?(total|price|amount|sum)|age|year|month|week|weekday|hour|zip",),
}
_ROLE_NAME_PATTERNS = {
    role: [re.compile(regex) for regex in regexes] for role, regexes in _ROLE_NAME_REGEXES.items()
}


@lru_cache(maxsize=_NAME_CACHE_SIZE)
def _normalize_column_name(name: str) -> str:
    """Return `name` casefolded, without accents and non-alphanumeric characters."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def get_role_rank(name: str, *roles: str) -> int | None:
    """Return the index of the first pattern of `roles` that matches the column `name`, or None.

    A lower index means higher confidence.
    """
    if not has_role_name(name, *roles):
        return None
    normalized_name = _normalize_column_name(name)
    patterns = (pattern for role in roles for pattern in _ROLE_NAME_PATTERNS[role])
    return next(rank for rank, pattern in enumerate(patterns) if pattern.fullmatch(normalized_name))


def has_role_name(name: str, *roles: str) -> bool:
    """Return whether the column `name` matches any of `roles`, keys of `_ROLE_NAME_REGEXES`."""
    return _compile_role_pattern(roles).fullmatch(_normalize_column_name(name)) is not None


@cache
def _compile_role_pattern(roles: tuple[str, ...]) -> re.Pattern[str]:
    """Return one pattern that matches the normalized column names of all `roles`."""
    return re.compile(
        "|".join(f"(?:{regex})" for role in roles for regex in _ROLE_NAME_REGEXES[role])
    )


def is_id_name(name: str) -> bool:
    """Return whether the column `name` denotes an order or an id, or has the suffix "id"."""
    return has_role_name(name, "order", "id") or _ID_SUFFIX_PATTERN.search(name) is not None


def is_metadata_name(name: str) -> bool:
    """Return whether the column `name` denotes basket metadata, such as an id, a date or a shop."""
    return is_id_name(name) or has_role_name(name, "person", "date", "shop", "fact")


def find_numbered_item_columns(
    names: Iterable[str], *, allow_generic_prefix: bool = False
) -> list[str]:
    """Return the `names` of the form Item 1, Item 2, or [] if there are fewer than two.

    With `allow_generic_prefix`, names such as V1, Column 2 and 3 also match.
    """
    prefix_regex = (
        f"{_ITEM_WORDS}s?|v|x|col|column|field|var|unnamed|"
        if allow_generic_prefix
        else f"{_ITEM_WORDS}s?"
    )
    numbered_names = [
        name
        for name in names
        if re.fullmatch(f"({prefix_regex})[0-9]{{1,3}}", _normalize_column_name(name))
    ]
    return numbered_names if len(numbered_names) > 1 else []
