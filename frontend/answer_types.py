"""Writes ``src/answers.generated.ts``: the TypeScript type of each route's answer.

``npm run check`` runs this first. The bundle needs no types, so installing never runs it.
"""

import json
import re
from pathlib import Path
from typing import get_type_hints

from msgspec import inspect

from opclock.export.report import contents, figures, graph, timeline
from opclock.query.registry import QUERIES, VIEWS
from opclock.query.summary import ACTIVITY_TITLES
from opclock.server.app import RunList, Status

OUTPUT = Path(__file__).with_name("src") / "answers.generated.ts"
SCALARS = {
    inspect.AnyType: "unknown",
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.StrType: "string",
    inspect.BytesType: "string",
}


class Declarations:
    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    def type_of(self, described: inspect.Type) -> str:
        """As msgspec encodes it in JSON."""
        match described:
            case inspect.Metadata():
                return self.type_of(described.type)
            case inspect.UnionType():
                return " | ".join(dict.fromkeys(map(self.type_of, described.types)))
            case inspect.LiteralType():
                return " | ".join(map(json.dumps, described.values))
            case inspect.EnumType():
                return " | ".join(json.dumps(member.value) for member in described.cls)
            case inspect.CollectionType():
                return f"({self.type_of(described.item_type)})[]"
            case inspect.TupleType():
                return f"[{', '.join(map(self.type_of, described.item_types))}]"
            case inspect.DictType():
                return f"Record<string, {self.type_of(described.value_type)}>"
            case inspect.NamedTupleType() | inspect.StructType(array_like=True):
                return f"[{', '.join(self.type_of(field.type) for field in described.fields)}]"
            case inspect.StructType() | inspect.DataclassType():
                return self._declare(described)
            case inspect.CustomType(cls=cls) if cls is object:
                return "unknown"
        return SCALARS[type(described)]

    def _declare(self, described: inspect.StructType | inspect.DataclassType) -> str:
        # With its module, since structs of different modules may share a name.
        name = re.sub(r"\W+", "_", repr(described.cls).removeprefix("<class '")).strip("_")
        if name not in self.by_name:
            self.by_name[name] = ""  # A struct may hold itself.
            config = getattr(described.cls, "__struct_config__", None)
            optional = "?" if config and config.omit_defaults else ""
            self.by_name[name] = "".join(
                f"  {field.encode_name}{'' if field.required else optional}: "
                f"{self.type_of(field.type)};\n"
                for field in described.fields
            )
        return name


def typescript() -> str:
    answers = {route: get_type_hints(query)["return"] for route, query in QUERIES.items()}
    answers |= {"runs": RunList, "status": Status}
    report_parts = (
        contents.Contents,
        figures.Figures,
        graph.Nodes,
        graph.Pictures,
        timeline.Timeline,
    )
    declarations = Declarations()

    def interface(name: str, members: dict[str, type]) -> str:
        lines = (
            f"  {key}: {declarations.type_of(inspect.type_info(struct))};\n"
            for key, struct in sorted(members.items())
        )
        return f"export interface {name} {{\n{''.join(lines)}}}\n"

    return "\n".join(
        [
            "// Written by answer_types.py from the server's structs. Do not edit.",
            f"export type ViewId = {' | '.join(map(json.dumps, sorted(VIEWS)))};\n",
            f"export type LedgerTitles = {json.dumps(ACTIVITY_TITLES)};\n",
            interface("Answers", answers),
            interface("ReportParts", {part.__name__: part for part in report_parts}),
            *(f"type {name} = {{\n{body}}};\n" for name, body in declarations.by_name.items()),
        ]
    )


if __name__ == "__main__":
    OUTPUT.write_text(typescript(), encoding="utf-8")
