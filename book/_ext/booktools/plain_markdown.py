"""Rewrite MyST as the plain Markdown that JupyterLab shows."""

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.colon_fence import colon_fence_plugin

PARSER = MarkdownIt().use(colon_fence_plugin)
CALLOUTS = {"attention", "caution", "hint", "important", "note", "seealso", "tip", "warning"}
LAYOUTS = {"container", "div", "grid", "grid-item", "margin", "only", "tab-set"}
TITLED = {"card", "grid-item-card", "rubric", "tab-item", "table"}
SITE_ONLY = {"bibliography", "button-ref", "solution-end", "tableofcontents"}
ROLE_OR_CODE = re.compile(r"(?:\{([a-z:-]+)\})?(`+)(.+?)(?<!`)\2(?!`)", re.DOTALL)
LOCAL_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\((?!https?:|mailto:)([^()\s]+)\)")
MATH = re.compile(r"\$\$.+?\$\$|(?<!\\)\$.+?(?<!\\)\$", re.DOTALL)


def split_options(content):
    """Separate a directive's options, in either of MyST's two forms, from its body."""
    if block := re.match(r"---\n(.*?)\n---\n", content, re.DOTALL):
        return yaml.safe_load(block[1]), content[block.end() :]
    head = re.match(r"(?::[\w-]+:.*\n)*", content)
    return dict(re.findall(r":([\w-]+): *(.*)", head[0])), content[head.end() :]


def split_argument(tex):
    """Split TeX after its first token or braced group."""
    tex = tex.lstrip()
    if not tex.startswith("{"):
        token = re.match(r"\\[A-Za-z]+|.", tex)[0]
        return token, tex[len(token) :]
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", tex):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return tex[1 : brace.start()], tex[brace.end() :]
    raise ValueError(f"unbalanced braces in {tex[:40]!r}")


def box(title, body, folded):
    # HTML, because JupyterLab would read Markdown's ">" as part of a displayed formula.
    if folded:
        return f"<details><summary><b>{title}</b></summary>\n\n{body}\n\n</details>"
    return f"<blockquote>\n\n**{title}**\n\n{body}\n\n</blockquote>"


@dataclass
class Converter:
    macros: dict  # As MathJax takes them.
    glued: dict[str, str]
    citations: dict[str, tuple[str, str]]  # Authors and year.
    title_of: Callable[[str], str]  # Names the target of a link that has no text.
    folder: Path = field(default_factory=Path)  # The page's, from which included files are found.

    def convert(self, text):
        lines, pieces, done = text.splitlines(keepends=True), [], 0
        for token in PARSER.parse(text + "\n"):
            if token.type in ("fence", "colon_fence"):
                start, end = token.map
                pieces.append(self.prose("".join(lines[done:start])))
                if call := re.match(r"\{([\w:-]+)\} *(.*)", token.info.strip()):
                    block = self.directive(*call.groups(), *split_options(token.content))
                    pieces.append(
                        textwrap.indent(f"\n{block}\n\n", re.match(" *", lines[start])[0])
                    )
                else:
                    pieces += lines[start:end]
                done = end
        pieces.append(self.prose("".join(lines[done:])))
        return re.sub(r"\n{3,}", "\n\n", "".join(pieces)).strip()

    def directive(self, name, argument, options, body):
        if name in ("code", "code-block"):
            return f"```{argument}\n{body.strip()}\n```"
        if name == "math":
            return self.prose(f"$$\n{(argument + body).strip()}\n$$")
        if name == "include" and not options:
            return self.convert((self.folder / argument).read_text(encoding="utf-8"))
        if name in SITE_ONLY:
            return ""
        title, body = self.prose(argument), self.convert(body)
        folded = name == "dropdown" or "dropdown" in options.get("class", "")
        if name in ("admonition", "dropdown"):
            ours = "ours" in options.get("class", "").split()
            return box(f"{title} [this book]" if ours else title, body, folded)
        if name in CALLOUTS:
            return box(name.capitalize(), f"{title}\n{body}".strip(), folded)
        if name in ("exercise", "exercise-start"):
            return box(f"Exercise: {title}" if title else "Exercise", body, folded)
        if name == "solution":
            return box("Solution", body, folded)
        if name == "solution-start":  # Code cells follow, which HTML cannot fold.
            return f"**Solution**\n\n{body}"
        if name in TITLED:
            return f"**{title}**\n\n{body}" if title else body
        if name in LAYOUTS or name == "exercise-end":
            return body
        raise ValueError(f"the {name} directive has no plain form in {__name__}")

    def prose(self, text):
        # Code and formulas are set aside, so that their brackets are not taken for links.
        kept = []

        def keep(piece):
            kept.append(piece)
            return f"\0{len(kept) - 1}\0"

        text = re.sub(r"^(\([\w:-]+\)=|%.*)\n", "", text, flags=re.MULTILINE)
        text = ROLE_OR_CODE.sub(lambda m: keep(self.role(m[1], m[3]) if m[1] else m[0]), text)
        text = re.sub(r"\$\$ *\([\w:-]+\)$", "$$", text, flags=re.MULTILINE)
        text = MATH.sub(lambda m: keep(self.expand(m[0])), text)
        text = LOCAL_LINK.sub(lambda m: m[1] or self.title_of(m[2]), self.expand(text))
        text = re.sub(r"\[\^([\w-]+)\]:?", r"<sup>\1</sup>", text)
        return re.sub(r"\0(\d+)\0", lambda m: kept[int(m[1])], text)

    def role(self, name, content):
        if name == "glue:text":
            return self.glued[content]
        if name.startswith("cite"):
            works = [self.citations[key.strip()] for key in content.split(",")]
            if name == "cite:t":
                return ", ".join(f"{authors} ({year})" for authors, year in works)
            return "(" + "; ".join(f"{authors}, {year}" for authors, year in works) + ")"
        if name == "math":
            return f"${self.expand(content)}$"
        if titled := re.fullmatch(r"(.+?)\s*<.+>", content, re.DOTALL):
            return titled[1]
        if name in ("doc", "ref"):
            return self.title_of(content)
        if name.removeprefix("py:") in ("attr", "class", "data", "func", "meth", "mod", "obj"):
            return f"`{content.split('.')[-1] if content.startswith('~') else content}`"
        if name in ("kbd", "term"):
            return content
        raise ValueError(f"the {name} role has no plain form in {__name__}")

    def expand(self, tex):
        """Write out the book's macros, which only the site defines."""
        expanded = ""
        while command := re.search(r"\\([A-Za-z]+|.)", tex):
            expanded, tex = expanded + tex[: command.start()], tex[command.end() :]
            macro = self.macros.get(command[1], command[0])
            definition, count = (macro, 0) if isinstance(macro, str) else macro
            for number in range(1, count + 1):
                argument, tex = split_argument(tex)
                definition = definition.replace(f"#{number}", self.expand(argument))
            # Keep a closing command such as \rVert apart from a letter that follows it.
            expanded += definition + " " * (count > 0)
        return expanded + tex
