from spmd_ascend.compiler import ir
from spmd_ascend.compiler.ir import loops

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
    assert [(ir.leading_type(each), ir.by_value(each), ir.value_of(each)) for each in parameters] == [
        ("ptr", "{ i8, i8 }", "%s"),
        ("<2 x float>", None, "%v"),
    ]


def test_references_pass_over_strings_and_through_variables():
    assert ir.Module(TEXT).reachable([NAME]) == [NAME, "@print", "@text", "@shared", "@helper"]


def test_accesses():
    store = "store volatile { i8, i8 } %v, ptr getelementptr (i8, ptr @g, i64 4), align 1, !dbg !7"
    assert ir.access(store) == (True, True, "{ i8, i8 }", "ptr getelementptr (i8, ptr @g, i64 4)")
    assert ir.with_address(store, "ptr %q") == "store volatile { i8, i8 } %v, ptr %q, align 1, !dbg !7"
    assert ir.access("%x = load atomic i32, ptr %p seq_cst, align 4") is None
    assert ir.access("%x = load volatile i32, ptr %p") == (False, True, "i32", "ptr %p")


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
    body = "a:\n  br label %b\nb:\n  br label %c\nc:\n  br i1 %x, label %a, label %d\nd:\n  br label %b\n"
    found = loops.find(ir.Function("define void @f()", body))
    assert [[block.label for block in loop.blocks] for loop in found] == [list("abcd"), list("bcd")]
