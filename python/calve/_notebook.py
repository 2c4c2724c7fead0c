"""Results as HTML. A table's text stays text."""

import html
import json

Pairs = list[tuple[str, object]]


class _Object(Pairs):
    """A JSON object that keeps repeated names."""


def _escape(text: str) -> str:
    # Jupyter would typeset whatever lies between dollar signs.
    return html.escape(text).replace("$", "<span>$</span>")


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _grid(names: list[str], rows: list[_Object], most: int) -> str:
    body = "".join(_row("td", [_cell(value, most) for _, value in row]) for row in rows[:most])
    more = f'<tr><td colspan="{len(names)}">&hellip;</td></tr>' * (len(rows) > most)
    head = _row("th", [_escape(name) for name in names])
    return f"<table><thead>{head}</thead><tbody>{body}{more}</tbody></table>"


def _cell(value: object, most: int) -> str:
    if value is None:
        return "<i>NULL</i>"
    if isinstance(value, _Object):
        rows = (f"<tr><th>{_escape(name)}</th><td>{_cell(item, most)}</td></tr>" for name, item in value)
        return f"<table>{''.join(rows)}</table>"
    if not isinstance(value, list):
        return _escape(value if isinstance(value, str) else json.dumps(value))
    shapes = {tuple(name for name, _ in item) if isinstance(item, _Object) else None for item in value}
    if len(shapes) == 1 and (names := shapes.pop()):
        return _grid(list(names), value, most)
    return ", ".join([_cell(item, most) for item in value[:most]] + ["&hellip;"] * (len(value) > most))


def page(columns: list[str], lines: list[bytes], most: int, is_report: bool, summary: str) -> str:
    """`lines` are JSON rows. A report of one row is shown a field to a line, and its lists as tables."""
    rows = [json.loads(line, object_pairs_hook=_Object) for line in lines]
    body = _cell(rows[0], most) if is_report and len(rows) == 1 else _grid(columns, rows, most)
    return f"<div>{body if columns else ''}{f'<p>{_escape(summary)}</p>' if summary else ''}</div>"
