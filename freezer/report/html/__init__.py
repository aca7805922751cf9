"""Smoke results as one HTML page that needs no network and no script."""

from freezer.report.html.page import html_page, write_html

__all__ = ["html_page", "write_html"]
