"""The choice of an encoding on a page that takes a file."""

from django import forms

from portal.files.text import UTF8

_ENCODINGS = {
    UTF8: "UTF-8, or as the file itself says",
    "windows-1252": "Western European (Windows-1252)",
    "windows-1250": "Central European (Windows-1250)",
    "windows-1251": "Cyrillic (Windows-1251)",
    "windows-1253": "Greek (Windows-1253)",
    "windows-1254": "Turkish (Windows-1254)",
    "windows-1255": "Hebrew (Windows-1255)",
    "windows-1256": "Arabic (Windows-1256)",
    "windows-1257": "Baltic (Windows-1257)",
    "cp874": "Thai (Windows-874)",
    "gb18030": "Simplified Chinese (GB18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
    "mac-roman": "Mac Roman",
    "utf-16-le": "UTF-16 LE",
    "utf-16-be": "UTF-16 BE",
}


def encoding_field() -> forms.Field:
    help_text = "Of a CSV or TSV file. The preview shows whether its letters come out right."
    return forms.ChoiceField(choices=list(_ENCODINGS.items()), required=False, help_text=help_text)
