"""Build minimal PDF, Word, RTF and JATS files, and run a reader on them."""

import importlib
import io
import zipfile

from fedbridge.ingest.files import InputFile
from fedbridge.ingest.options import ImportOptions

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)
PDF_FONTS = {"F": "Helvetica", "C": "Courier", "S": "Symbol", "W": "SymbolMT/Encoding/WinAnsiEncoding"}


def build_pdf(*pages, trailer="", catalog="", page_entries="", resources="", extra_objects=()):
    """Return a PDF. Each of `pages` is a content stream, and `extra_objects` are numbered after the pages' objects."""
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in PDF_FONTS.items())
    page_entries += f"/MediaBox[0 0 612 792]/Resources<</Font<<{fonts}>>{resources}>>"
    page_references = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Kids[{page_references}]/Count {len(pages)}>>"]
    for page in pages:
        objects.append(f"<</Type/Page/Parent 2 0 R{page_entries}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(page)}>>\nstream\n{page}\nendstream")
    objects += extra_objects
    body, xref_table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        xref_table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{xref_table}trailer\n<</Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def draw_text(x, y, text, size=10, font="F"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def build_docx(body, **parts):
    """Return a Word file with `body`. Each of `parts` is the content of another part, such as `styles`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            package.writestr(f"word/{name}.xml", f"<w:{name} {WORD_NAMESPACES}>{content}</w:{name}>")
    return buffer.getvalue()


def build_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_paragraph(*runs, properties=""):
    """Return a Word paragraph. Each of `runs` is XML, or else the text of a plain run."""
    content = "".join(run if run.startswith("<") else build_run(run) for run in runs)
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def build_rtf(body):
    fonts = r"{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset128 Mincho;}}"
    return (r"{\rtf1\ansi\ansicpg1252\deff0" + fonts + body + "}").encode()


def build_article(body):
    namespace = 'xmlns:mml="http://www.w3.org/1998/Math/MathML"'
    return f"<article {namespace}><front><article-title>A</article-title></front><body>{body}</body></article>".encode()


def run_reader(format_name, content):
    """Return the results of the reader of `format_name` for `content`."""
    reader = importlib.import_module(f"fedbridge.ingest.formats.{format_name}")
    return list(reader.read_file(InputFile("input", "input", io.BytesIO(content), ImportOptions())))


def extract_text(format_name, content):
    result = run_reader(format_name, content)[-1]
    return result.fields["text"] if format_name == "xml" else result.text
