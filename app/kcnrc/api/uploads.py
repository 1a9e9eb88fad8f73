"""The three ways in which faces arrive: multipart parts, the raw body, or JSON."""

import binascii
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field
from python_multipart.multipart import Field as FormField
from python_multipart.multipart import File, FormParser, parse_options_header
from starlette.datastructures import QueryParams

from kcnrc import limits
from kcnrc.api.bodies import ImageBody, parse_json
from kcnrc.errors import InvalidInput, TooLarge
from kcnrc.gallery.probes import Upload
from kcnrc.schemas.common import validated

type Faces[M: BaseModel] = Callable[[], tuple[Upload, M]]
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_MOST_PARTS = 200
_BEFORE_JSON = b" \t\r\n\xef\xbb\xbf\xff\xfe"  # White space and byte order marks.
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class _JsonFaces(BaseModel):
    images: list[str] = []
    vectors: list[Annotated[list[_Number], Field(min_length=2, max_length=limits.VECTOR_LENGTH)]] = []


@dataclass(frozen=True)
class FacesBody(ImageBody):
    fields: type[BaseModel]
    most: int

    def parse(self, body: bytes, content_type: str, query: QueryParams) -> Any:
        return _parse(body, content_type, query.multi_items(), self.fields, self.most)

    def field_names(self) -> Iterable[str]:
        return self.fields.model_fields

    def openapi(self) -> dict[str, Any]:
        schema, binary = self.fields.model_json_schema(), {"type": "string", "format": "binary"}
        vector = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": limits.VECTOR_LENGTH}

        def with_lists(**lists: tuple[dict[str, Any], str]) -> dict[str, Any]:
            own = {
                name: {"type": "array", "items": item, "minItems": 1, "maxItems": self.most, "description": text}
                for name, (item, text) in lists.items()
            }
            return {"schema": schema | {"properties": own | schema["properties"]}}

        in_json = with_lists(
            images=({"type": "string"}, "Base64, with or without a `data:` prefix."),
            vectors=(vector, "In a `vectors` gallery only."),
        )
        example = dict.fromkeys(schema.get("required", []), "e1042") | {"images": ["/9j/4AAQSkZJRg…"]}
        content = {
            "multipart/form-data": with_lists(image=(binary, "Image files.")),
            "application/json": in_json | {"example": example},
            "application/octet-stream": {
                "schema": binary | {"description": "One image; other fields go in the query."}
            },
        }
        return {"requestBody": {"required": True, "content": content}}


def _parse[M: BaseModel](
    body: bytes, content_type: str, query: Iterable[tuple[str, str]], model: type[M], most: int
) -> tuple[Upload, M]:
    texts = [(name, value) for name, value in query if name not in ("gallery", "door")]
    typed: dict[str, Any] = {}
    if is_multipart(content_type):
        parts = multipart_parts(body, content_type)
        upload = Upload([value for name, value in parts if name in ("image", "images")])
        texts += [(name, as_text(name, value)) for name, value in parts if name not in ("image", "images")]
    elif is_json(body):
        typed = parse_json(body)
        if not isinstance(typed, dict):
            raise InvalidInput("invalid_field", "body: must be a JSON object with `images` or `vectors`.")
        faces = validated(_JsonFaces, {name: typed.pop(name) for name in ("images", "vectors") if name in typed})
        _check_count(len(faces.images), most)
        images = [from_base64(text, f"images[{index}]") for index, text in enumerate(faces.images)]
        upload = Upload(images, faces.vectors, image_field="images")
    else:
        upload = Upload([body])
    if bool(upload.images) == bool(upload.vectors):
        detail = "image: send multipart parts named `image`, the raw bytes, or JSON with either `images` or `vectors`."
        raise InvalidInput("invalid_field", detail)
    _check_count(len(upload.images) + len(upload.vectors), most)
    fields = _typed(texts)
    if twice := fields.keys() & typed.keys():
        raise InvalidInput("invalid_field", f"{min(twice)[:40]}: is in both the query and the body.")
    if "gallery" in fields | typed:
        raise InvalidInput("invalid_field", "gallery: belongs in the query, as ?gallery=ID.")
    return upload, validated(model, fields | typed)


def is_multipart(content_type: str) -> bool:
    return content_type.lower().startswith("multipart/form-data")


def is_json(body: bytes) -> bool:
    """No image format begins like this, and clients often send the wrong content type."""
    return body[:1024].lstrip(_BEFORE_JSON)[:1] in (b"{", b"[")


def multipart_parts(body: bytes, content_type: str) -> list[tuple[str, bytes]]:
    """In memory: a photo must never be spooled to a temporary file."""
    parts: list[tuple[str, bytes]] = []
    ended = []

    def keep(part: FormField | File) -> None:
        if len(parts) == _MOST_PARTS:
            raise TooLarge("too_many_parts", f"body: a form may have at most {_MOST_PARTS} parts.")
        if isinstance(part, File):
            part.file_object.seek(0)
        value = part.file_object.read() if isinstance(part, File) else part.value or b""
        parts.append(((part.field_name or b"").decode(errors="replace"), value))

    try:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        config = {"MAX_MEMORY_FILE_SIZE": sys.maxsize}
        parser = FormParser("multipart/form-data", keep, keep, lambda: ended.append(True), boundary, config=config)
        parser.write(body)
    except ValueError, TypeError:
        ended.clear()
    if not ended:
        raise InvalidInput("invalid_form", "body: the multipart form with `image` is malformed or cut short.")
    return parts


def from_base64(text: str, name: str) -> bytes:
    encoded = text.partition(",")[2] if text.startswith("data:") else text
    try:
        letters = encoded.encode("ascii").translate(_FROM_URL_SAFE, b" \t\r\n=")
        return binascii.a2b_base64(letters + b"=" * (-len(letters) % 4), strict_mode=True)
    except ValueError:
        detail = f"{name} is not base64; send the image's bytes, never a path or a URL."
        raise InvalidInput("invalid_base64", detail) from None


def as_text(name: str, value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        detail = f"{name[:40]}: must be UTF-8 text; images go in parts named `image`."
        raise InvalidInput("invalid_field", detail) from None


def _check_count(count: int, most: int) -> None:
    if count > most:
        raise InvalidInput("too_many_images", f"image: at most {most} images or vectors a request, not {count}.")


def _typed(texts: list[tuple[str, str]]) -> dict[str, Any]:
    """Form and query fields are text; these become the values that JSON would have held."""
    fields: dict[str, Any] = {}
    for name, text in texts:
        if not text:  # As a browser sends a field that was left alone.
            continue
        if name == "groups":
            fields.setdefault(name, []).extend(parse_json(text.encode(), name) if text.startswith("[") else [text])
        elif name in fields:
            raise InvalidInput("invalid_field", f"{name[:40]}: was sent twice.")
        else:
            fields[name] = parse_json(text.encode(), name) if name == "metadata" else text
    return fields
