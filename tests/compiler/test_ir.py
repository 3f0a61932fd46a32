"""Reading and editing the text of LLVM IR."""

import pytest

from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops, type_sizes

TEXT = r"""
%"struct.a, b" = type { i32, ptr }
$shared = comdat any

@text = private constant [12 x i8] c"@unused, x)\00"
@shared = linkonce_odr constant ptr @helper, comdat, align 8
@unused = global i32 0

define linkonce_odr hidden void @"odd name"(ptr byval({ i8, i8 }) %s, <2 x float> %v) comdat($shared) !dbg !1 {
entry:
  br label %outer

outer:                                            ; preds = %entry
  %p = phi i32 [ 0, %entry ], [ 1, %inner ]
  switch i32 %p, label %done [
    i32 1, label %inner
  ], !dbg !2

inner:
  %r = invoke i32 (ptr, ...) @print(ptr @text, ptr getelementptr (i8, ptr @shared, i64 1))
          to label %outer unwind label %done

done:
  ret void
}

declare i32 @print(ptr, ...)

define void @helper() {
entry:
  ret void
}

!1 = !{}
"""
NAME = '@"odd name"'


def test_blocks_and_instructions_that_span_lines():
    blocks = ir.Module(TEXT).functions[NAME].blocks
    assert [(block.label, block.successors()) for block in blocks] == [
        ("entry", ["outer"]),
        ("outer", ["done", "inner"]),
        ("inner", ["outer", "done"]),
        ("done", []),
    ]
    call = blocks[2].instructions[0]
    assert (ir.result(call), ir.opcode(call), ir.callee(call)) == ("%r", "invoke", "@print")
    assert [ir.value_of(argument) for argument in ir.arguments(call)] == ["@text", "@shared"]


def test_parameters():
    parameters = ir.Module(TEXT).functions[NAME].parameters
    assert [(ir.leading_type(text), ir.byval_type(text), ir.value_of(text)) for text in parameters] == [
        ("ptr", "{ i8, i8 }", "%s"),
        ("<2 x float>", None, "%v"),
    ]


def test_references_pass_over_strings_and_through_variables():
    assert ir.Module(TEXT).reachable([NAME]) == [NAME, "@print", "@text", "@shared", "@helper"]


def test_accesses():
    store = "store volatile { i8, i8 } %v, ptr getelementptr (i8, ptr @g, i64 4), align 1, !dbg !7"
    assert ir.as_access(store) == (True, True, "{ i8, i8 }", "ptr getelementptr (i8, ptr @g, i64 4)", "{ i8, i8 } %v")
    assert ir.with_address(store, "ptr %q") == "store volatile { i8, i8 } %v, ptr %q, align 1, !dbg !7"
    assert ir.as_access("%x = load atomic i32, ptr %p seq_cst, align 4") is None
    assert ir.as_access("%x = load volatile i32, ptr %p") == (False, True, "i32", "ptr %p", "")


RECORDS = [
    (ir.as_alloca, '%v = alloca %"struct.a, b", align 8', ('%"struct.a, b"', False, 8)),
    (ir.as_alloca, "%v = alloca i32, i64 %n, align 16, !dbg !3", ("i32", True, 16)),
    (ir.as_alloca, "%v = alloca [4 x i64]", ("[4 x i64]", False, None)),
    (ir.as_atomic, "%x = load atomic i32, ptr %p seq_cst, align 4", (True, False, "i32", "ptr %p")),
    (ir.as_atomic, "store atomic i8 1, ptr %p release, align 1", (False, True, "i8", "ptr %p")),
    (ir.as_atomic, "%x = atomicrmw add ptr %p, i64 1 monotonic, align 8", (True, True, "i64", "ptr %p")),
    (ir.as_binary, "%x = add nuw nsw i32 %a, -1, !dbg !3", ("add", "i32", "%a", "-1")),
    (ir.as_cast, "%x = zext nneg <2 x i8> %a to <2 x i32>, !dbg !3", ("zext", "<2 x i8>", "%a", "<2 x i32>")),
    (ir.as_comparison, "%x = icmp slt i64 %a, %b, !dbg !3", ("icmp", "slt", "i64", "%a", "%b")),
    (ir.as_phi, "%x = phi [2 x i8] [ undef, %a ], [ %y, %b ], !dbg !3", ("[2 x i8]", [("undef", "%a"), ("%y", "%b")])),
    (ir.as_select, "%x = select i1 %c, i32 4, i32 %y, !dbg !3", ("i1 %c", "i32 4", "i32 %y")),
    (
        ir.as_switch,
        "switch i32 %v, label %other [ i32 -1, label %a i32 2, label %b ], !dbg !3",
        ("i32", "%v", "%other", [("-1", "%a"), ("2", "%b")]),
    ),
    (
        ir.as_memory_intrinsic,
        "call void @llvm.memmove.p0.p0.i64(ptr align 4 %to, ptr %from, i64 %n, i1 false)",
        (True, "ptr align 4 %to", "ptr %from", "i64 %n"),
    ),
    (ir.getelementptr_base, "%x = getelementptr inbounds { i8, i8 }, ptr %p, i32 0, i32 1", "ptr %p"),
    (ir.branch_condition, "br i1 %c, label %a, label %b, !dbg !3", "%c"),
    (ir.returned_operand, "ret { i8, i8 } %v, !dbg !3", "{ i8, i8 } %v"),
]


@pytest.mark.parametrize(("read", "instruction", "wanted"), RECORDS)
def test_operands_are_read_from_one_kind_of_instruction(read, instruction, wanted):
    assert read(instruction) == wanted
    for other in ("br label %atomic", "ret void", "%x = call i32 @add(i32 1, i32 2)", "%x = load i32, ptr %atomic"):
        assert read(other) is None


def test_the_type_of_a_result():
    assert ir.result_type("%x = call noundef align 4 dereferenceable(4) ptr @f(i32 1)") == "ptr"
    assert ir.result_type("%x = select i1 %c, <2 x float> %a, <2 x float> %b") == "<2 x float>"
    assert ir.result_type("%x = fptrunc float %a to half, !dbg !3") == "half"
    with pytest.raises(ir.Unsuitable):
        ir.result_type("%x = extractvalue { i8, i1 } %pair, 0")


def test_sizes_of_types():
    sizes = type_sizes.TypeSizes(TEXT)
    assert sizes.size('[3 x %"struct.a, b"]') == 48
    assert (sizes.size("{ i8, i32 }"), sizes.size("<{ i8, i32 }>")) == (8, 5)
    assert type_sizes.stored_bytes("i24") == 3


def test_expressions_on_a_value_become_instructions():
    computed = []

    def compute(operation):
        computed.append(operation)
        return f"%new.{len(computed)}"

    store = "store i64 add (i64 ptrtoint (ptr %new.0 to i64), i64 1), ptr getelementptr (i8, ptr @g, i64 4)"
    assert ir.replace_expressions(store, "%new.", compute) == "store i64 %new.2, ptr getelementptr (i8, ptr @g, i64 4)"
    assert computed == ["ptrtoint ptr %new.0 to i64", "add i64 %new.1,  1"]


def test_splitting_a_block_mends_the_phis_after_it():
    function = ir.Module(TEXT).functions[NAME]
    rest = function.split_block(function.blocks[2], 0)
    assert function.blocks[1].instructions[0] == f"%p = phi i32 [ 0, %entry ], [ 1, %{rest.label} ]"


def test_internalize():
    module = ir.Module(TEXT)
    module.internalize([NAME, "@shared", "@print"])
    assert module.variables["@shared"] == "@shared = internal constant ptr @helper, align 8"
    assert module.functions[NAME].header.startswith(f"define internal void {NAME}(")
    assert "comdat" not in module.functions[NAME].header
    assert module.functions["@print"].header == "declare i32 @print(ptr, ...)"


def test_a_copy_is_edited_apart():
    module = ir.Module(TEXT)
    before = list(module.functions[NAME].instructions())
    module.copy().functions[NAME].at_entry("%x = alloca i8")
    assert list(module.functions[NAME].instructions()) == before


def test_loops_that_overlap_are_made_to_nest():
    body = """
a:
  br label %b
b:
  br label %c
c:
  br i1 %x, label %a, label %d
d:
  br label %b
"""
    found = loops.find(ir.Function("define void @f()", body))
    assert [[block.label for block in loop.blocks] for loop in found] == [list("abcd"), list("bcd")]


def test_an_entry_block_may_have_no_label():
    function = ir.Function("define void @helper(ptr noundef %0, i32 %1)", "  ret void\n")
    assert [(block.label, block.instructions) for block in function.blocks] == [("2", ["ret void"])]
