"""What `nccr evaluate` writes to its output folder."""

from ...toolkit.reports.folder import ReportKind

EVALUATION = ReportKind(
    command="evaluate",
    format=1,
    title="nccr evaluation of ",
    old_report=rb'\{\s*"format_version": \d+,\s*"nccr_version": "[^"]*",\s*"seed"',
)
