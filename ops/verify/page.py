"""A report as one page that needs no other file."""

import base64
from html import escape
from pathlib import Path
from string import Template

from verify.report import Report, Table, check_table, mode_table


def table(rows: Table) -> str:
    def row(cells: list[str]) -> str:
        name, *values = map(escape, cells)
        if len(cells) < len(rows[0]):
            return f'<tr><th>{name}<td class="note" colspan="{len(rows[0]) - 1}">{values[0]}'
        return f'<tr data-last="{values[-1]}"><th>{name}' + "".join(f"<td>{value}" for value in values)

    head = "".join(f"<th>{escape(heading)}" for heading in rows[0])
    return f'<div class="wide"><table><thead><tr>{head}<tbody>{"".join(map(row, rows[1:]))}</table></div>'


def clips(report: Report, request: str) -> str:
    figures = "".join(
        f'<figure><video controls muted preload="auto" src="data:video/mp4;base64,{base64.b64encode(clip).decode()}">'
        f"</video><figcaption>{escape(name)}</figcaption></figure>"
        for name, clip in report.clips[request].items()
    )
    heading = f"<h3>{escape(request.capitalize())} <button>Play together</button></h3>"
    prompt = f'<p class="prompt">{escape(report.prompts[request])}</p>'
    return f'<section>{heading}{prompt}<div class="clips">{figures}</div></section>'


def page(report: Report) -> str:
    facts = report.facts | report.mode_facts
    return Template(Path(__file__).with_name("page.html").read_text()).substitute(
        model=escape(report.facts["model"]),
        verdict=report.verdict,
        summary=escape(report.summary()),
        facts="".join(f"<dt>{escape(name)}<dd>{escape(value)}" for name, value in facts.items()),
        clips="".join(clips(report, request) for request in report.clips),
        modes=table(mode_table(report.modes)),
        stages="".join(
            f"<h3>{escape(request.capitalize())}</h3>{table(check_table(checks))}"
            for request, checks in report.checks.items()
        ),
    )
