"""Output folders, and the HTML pages in them, which run no script and fetch nothing.

A command describes its results with a `folder.ReportKind`, works inside a `folder.OutputFolder`,
and fills a template that extends base.html with `render.render`.
"""
