"""Choosing the columns of an inspection or licence table, by their names and sampled values."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from foodsignal.inspections.cell_values import (
    is_active_status,
    is_serious_level,
    parse_count,
    parse_outcome,
)
from foodsignal.inspections.normalization import fold_text
from foodsignal.readers.column_values import Column
from foodsignal.readers.columns import normalize_name
from foodsignal_schemas.errors import UserError

Field = Literal[
    "merchant_id",
    "license_id",
    "name",
    "address",
    "house_number",
    "license_status",
    "license_expiry",
    "date",
    "result",
    "violation",
    "violation_level",
    "violation_status",
    "violation_count",
    "serious_count",
    "minor_count",
]
FIELDS: tuple[Field, ...] = get_args(Field)
# The indexes of each field's columns, in order of preference.
type ColumnIndexes = dict[Field, list[int]]

COUNT_FIELDS: tuple[Field, ...] = ("violation_count", "serious_count", "minor_count")
_FINDING_FIELDS: tuple[Field, ...] = ("result", "violation", "violation_level", *COUNT_FIELDS)
_IDENTITY_FIELDS: tuple[Field, ...] = ("merchant_id", "license_id", "name")
# Counts are added. Of the other fields, a row uses the columns in which it has a value.
_MULTI_COLUMN_FIELDS = ("name", "result", "violation", "serious_count", "minor_count")

_PLACE = "(?:business|restaurant|establishment|facility|premises?|merchant|shop|store|outlet|place)"
_LICENSE = "(?:food|business|health)?(?:licen[cs]e|lic|permit|registration)"
_ID = "(?:id|no|num|number|code)"
_DATE = "(?:date|dttm|dt|datetime|time|day|on|at)"
_VIOLATION = "viol(?:ation)?"
_CHINESE_PLACE = "(?:被检查?|受检|经营|餐饮)?(?:单位|企业|商[户家]|门店|店铺|餐厅|主体|经营者|对象)"


def _build_count_pattern(level: str, chinese_level: str) -> str:
    return (
        f"(?:n|num|no|numberof|noof|total|countof)?(?:{level})(?:{_VIOLATION}s?|items?)?(?:count)?"
        f"|{_VIOLATION}s?(?:{level})(?:count)?|(?:不符合)?(?:{chinese_level}).*"
    )


def _has_digits(column: Column) -> bool:
    return not column.values or any(map(str.isdecimal, "".join(column.values)))


def _has_known_values(parse: Callable[[str], object]) -> Callable[[Column], bool]:
    return lambda column: 2 * sum(parse(v) is not None for v in column.values) > len(column.values)


def _has_counts(column: Column) -> bool:
    # In a sparse table, the sampled rows may all be blank.
    if not column.values:
        return bool(re.search("count|num|total|数|[a-z] ?_?violations", fold_text(column.header)))
    return _has_known_values(parse_count)(column)


def _has_levels(column: Column) -> bool:
    return not column.has_numbers and _has_known_values(is_serious_level)(column)


class _Rule(NamedTuple):
    field: Field
    # Matches all of a column's name, without case, spaces or punctuation.
    pattern: str
    check: Callable[[Column], bool] = lambda _: True
    # The rule applies only after one of these fields has a column.
    requires_any: tuple[Field, ...] = ()
    # The rule applies only while none of these fields has a column.
    unless_any: tuple[Field, ...] = ()


# In order of preference.
_NAME_RULES = (
    _Rule("merchant_id", "(?:merchant|shop|store|poi|vendor|商[户家]|门店|店铺)(?:id|编号)"),
    _Rule("license_id", f"camis|fhrsid|(?:{_PLACE}|entity){_ID}"),
    _Rule(
        "license_id", f"{_LICENSE}{_ID}?|.*(?:许可|备案|登记)证?书?(?:编[号码]|号码?)", _has_digits
    ),
    _Rule("license_id", "证[书件照]编号|.*信用代码.*|注册号|(?:单位|企业|主体)(?:编[号码]|id)"),
    _Rule("name", "dba(?:name)?|trad(?:e|ing)name|doingbusinessas.*|店名|(?:招牌|门头|字号)名?称?"),
    _Rule("name", f"(?:{_PLACE}|entity|vendor)(?:name)?|nameof{_PLACE}|{_CHINESE_PLACE}名称.*"),
    _Rule("name", f"aka(?:name)?|legalname|company(?:name)?|{_CHINESE_PLACE}"),
    _Rule("name", "name|名称", unless_any=("name",)),
    _Rule("address", f"(?:{_PLACE}|street|site|full|physical)?addr(?:ess)?(?:line)?1?"),
    _Rule("address", f"(?:实际)?经营(?:场所|地点)?(?:地址)?|(?:{_CHINESE_PLACE}|详细)?地址"),
    _Rule("address", "street(?:name)?|住所|注册地址"),
    _Rule("address", "location", lambda column: column.has_words and _has_digits(column)),
    _Rule("house_number", f"building{_ID}?|(?:street|house){_ID}"),
    _Rule(
        "license_status", f"(?:{_LICENSE}|{_PLACE}|program)stat(?:us|e)|.*(?:许可|证.?|经营)状态"
    ),
    _Rule(
        "license_status",
        f"status|(?:is)?(?:active|licen[cs]ed)|{_LICENSE}|状态|是否有效",
        _has_known_values(is_active_status),
    ),
    _Rule(
        "license_expiry",
        f"(?:{_LICENSE})?(?:term)?(?:exp(?:iry|ires|iration)?|valid(?:until|to|through)){_DATE}?"
        f"|{_LICENSE}end{_DATE}|.*(?:有效期?(?:限|至|止|截止.*)?|(?:到期|截止|失效)(?:日期?|时间))",
    ),
    _Rule("result", "(?:last)?(?:insp(?:ection)?)?(?:results?|outcome|disposition)|.*结[果论]"),
    _Rule("result", "(?:inspection)?status|状态", _has_known_values(parse_outcome)),
    _Rule("result", "action"),
    _Rule("result", "(?:inspection)?grade|ratingvalue|.*(?:量化|评定|动态)等级"),
    _Rule("result", "(?:inspection)?score|得分", unless_any=("result",)),
    _Rule(
        "serious_count",
        _build_count_pattern(
            r"critical|major|severe|serious|priority(?:foundation)?|highrisk|\*{2,3}",
            "严重|重点项|关键项",
        ),
        _has_counts,
    ),
    _Rule(
        "minor_count",
        _build_count_pattern(r"no[nt]critical|minor|core|general|\*", "一般|轻微"),
        _has_counts,
    ),
    _Rule(
        "violation_count",
        f"(?:n|num|no|numberof|noof|total)?{_VIOLATION}(?:s|s?count|s?total)|(?:不符合|问题|违规).*数量?",
        _has_counts,
    ),
    _Rule("violation", f"{_VIOLATION}(?:s|desc|description|text|details?)|findings?"),
    _Rule(
        "violation",
        f"{_VIOLATION}{_ID}?|(?:存在|发现)的?问题|(?:问题|违[法规]|不符合)[^等级程类数]*",
    ),
    _Rule(
        "violation_level",
        f"(?:is)?(?:critical|serious)(?:flag|{_VIOLATION})?|(?:{_VIOLATION})?severity"
        f"|{_VIOLATION}(?:level|type|category|class)|严重程度|(?:问题|违规)(?:等级|级别|程度)|是否严重",
        lambda column: not column.values or _has_levels(column),
    ),
    # Without a violation in the row, a risk level is that of the kind of business.
    _Rule("violation_level", "riskcategory|level", _has_levels, requires_any=("violation",)),
    _Rule("violation_status", f"{_VIOLATION}status"),
    _Rule(
        "date",
        f"(?:last|latest)?(?:insp(?:ection|ected)?|activity|result|rating|audit){_DATE}"
        "|(?:dateof|last)inspection|(?:last|date)inspected|.*(?:检查|巡查|抽检|评定)(?:日期|时间)",
    ),
    _Rule("date", f"(?:{_VIOLATION}|visit)?{_DATE}|日期|时间", requires_any=_FINDING_FIELDS),
)
# These would also match a row of data, so they do not help to find the header.
_FALLBACK_RULES = (
    _Rule(
        "date",
        "(?!.*(?:issu|exp|record|updat|start|open|creat|发证|更新|有效|公示|发布)).*",
        lambda column: column.has_dates and not column.has_numbers,
        requires_any=_FINDING_FIELDS,
    ),
    # Beside inspections, a bare id is usually the inspection's.
    _Rule("license_id", "id", unless_any=("merchant_id", "date")),
    _Rule("license_id", "id", unless_any=_IDENTITY_FIELDS),
)


def score_header(names: Sequence[str], mapping: Mapping[str, str]) -> int:
    """Return the number of fields that `names` would provide as a header."""
    keys = set(map(_to_key, names))
    named_fields = {
        rule.field for rule in _NAME_RULES if any(re.fullmatch(rule.pattern, key) for key in keys)
    }
    return len(named_fields | {field for field, name in mapping.items() if _to_key(name) in keys})


def choose_columns(
    names: Sequence[str], sample_rows: Sequence[Sequence[str]], mapping: Mapping[str, str]
) -> ColumnIndexes:
    """Return the columns of each field. `mapping` names a field's column, or "" for none.

    Raises `UserError` if the table identifies no place, or has neither inspections nor licences.
    """
    unused = {
        index: Column(index, name, [row[index] for row in sample_rows])
        for index, name in enumerate(names)
    }
    keys = list(map(_to_key, names))
    indexes: ColumnIndexes = {}
    for field in FIELDS:
        if name := mapping.get(field):
            if _to_key(name) not in keys:
                raise UserError(
                    "there is no column {name!r} among {names}", name=name, names=list(names)
                )
            indexes[field] = [keys.index(_to_key(name))]
            unused.pop(indexes[field][0], None)
    for rule in (*_NAME_RULES, *_FALLBACK_RULES):
        for index, column in list(unused.items()):
            is_open = rule.field not in mapping and _is_applicable(rule, indexes)
            if is_open and re.fullmatch(rule.pattern, keys[index]) and rule.check(column):
                indexes.setdefault(rule.field, []).append(index)
                del unused[index]
    _check_columns(names, indexes)
    return {field: indexes[field] for field in FIELDS if field in indexes}


def check_mapping(mapping: Mapping[str, str]) -> None:
    """Raise `UserError` if a key of `mapping` is not a field."""
    if unknown_fields := sorted(mapping.keys() - FIELDS):
        raise UserError(
            "{field!r} is not a field of an inspection table; the fields are {fields}",
            field=unknown_fields[0],
            fields=", ".join(FIELDS),
        )


def _is_applicable(rule: _Rule, indexes: ColumnIndexes) -> bool:
    return (
        (rule.field not in indexes or rule.field in _MULTI_COLUMN_FIELDS)
        and (not rule.requires_any or not indexes.keys().isdisjoint(rule.requires_any))
        and indexes.keys().isdisjoint(rule.unless_any)
    )


def _check_columns(names: Sequence[str], indexes: ColumnIndexes) -> None:
    fields = indexes.keys()
    if fields.isdisjoint(_IDENTITY_FIELDS):
        raise UserError(
            "no column of {names} has the places' ids or names; "
            "rename it to name or merchant_id, or pass --column name=COLUMN",
            names=list(names),
        )
    has_licenses = not fields.isdisjoint(("license_status", "license_expiry"))
    # A plain list of places is a register, but findings without dates would be dropped unseen.
    is_register = (
        "name" in fields
        and not fields.isdisjoint(("address", "license_id"))
        and fields.isdisjoint(_FINDING_FIELDS)
    )
    if not ("date" in fields or has_licenses or is_register):
        raise UserError(
            "no column of {names} has inspection dates or licences; "
            "rename it to inspection_date or license_status, or pass --column date=COLUMN",
            names=list(names),
        )


def _to_key(name: str) -> str:
    """Return `name` as the patterns expect it. Boston's levels are named `*`, `**` and `***`."""
    return normalize_name(fold_text(name)) or name.strip()
