"""The folders of src/ depend one way, only as their CMakeLists.txt say, and only isa knows opcodes."""

import graphlib
import re

from harness import ROOT

FOLDERS = sorted(path.parent for path in (ROOT / "src").glob("*/CMakeLists.txt"))
NAMES = {folder.name for folder in FOLDERS}
# Opcodes that are also words of reports and debugger commands, or of LLVM IR.
PLAIN_WORDS = "alloca barrier call exit fence set"
LLVM_WORDS = "abs add and copysign div fma max min mul or rem shl shr sqrt sub xor"


def declared_by(folder):
    text = (folder / "CMakeLists.txt").read_text()
    words = re.findall(r"\bmargay_(\w+)", text) + " ".join(re.findall(r"USES([\w\s]*)", text)).split()
    return (set(words) & NAMES) - {folder.name}


def test_a_folder_includes_only_what_it_uses():
    uses = {folder.name: declared_by(folder) for folder in FOLDERS}
    reach = {}
    for name in graphlib.TopologicalSorter(uses).static_order():
        reach[name] = {name}.union(*(reach[used] for used in uses[name]))
    strays = [
        f"{path.relative_to(ROOT)} includes {included}/"
        for folder in FOLDERS
        for path in folder.rglob("*")
        if path.suffix in (".h", ".cpp")
        for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
        if included in NAMES - reach[folder.name]
    ]
    assert strays == []


def code_outside(*folders):
    """The path and the text, without comments, of each source file in the other folders."""
    for path in sorted((ROOT / "src").rglob("*")):
        if path.suffix in (".h", ".cpp") and path.relative_to(ROOT / "src").parts[0] not in folders:
            yield path.relative_to(ROOT), re.sub(r"//.*", "", path.read_text())


def test_only_isa_reads_how_an_instruction_is_spelt():
    spelling = re.compile(r"(?:\.|->)opcode\b|isa::Spelling|(?:written_?|instruction)(?:\.|->)modifiers")
    assert [f"{path}: {use}" for path, code in code_outside("isa", "ptx") for use in spelling.findall(code)] == []


def test_no_opcode_is_written_outside_isa():
    tables = "".join(path.read_text() for path in (ROOT / "src/isa").rglob("*.cpp"))
    rows = "".join(re.findall(r"to_array<Opcode>\(\{(.*?)\n\}\);", tables, re.S))
    opcodes = set(re.findall(r'\{"(\w+)",', rows))
    assert {"add", "shfl", "mma"} <= opcodes
    homonyms = {"base": "fma", "check": "wgmma", "jit": LLVM_WORDS, "libraries": "ld ldu"}
    strays = [
        f"{path}: {word}"
        for path, code in code_outside("isa", "ptx")
        for word in re.findall(r'"(\w+)"', code)
        if word in opcodes and word not in f"{PLAIN_WORDS} {homonyms.get(path.parts[1], '')}".split()
    ]
    assert strays == []
