"""Small repairs to the theme."""


def drop_thebe(app, pagename, template, context, doctree):
    """Jupyter Book always loads Thebe's scripts, which throw when there is no Binder."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]


def keep_figures_unnumbered(app, config):
    """sphinx-exercise turns numbering on, which would compete with the papers' numbers."""
    config.numfig = False


def setup(app):
    app.connect("config-inited", keep_figures_unnumbered, priority=900)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True}
