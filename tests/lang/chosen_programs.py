"""Bodies of functions that the generators would seldom or never make. Like theirs, each is compared with NumPy."""

BODIES = {
    "signed_overflow": """
        largest = x.int32[0] | 0x7FFFFFFF
        seen(x, largest + 1 > largest)
        seen(x, abs(x.int64[0] << 63) < 0)
        seen(x, x.int32[1] * 4 // 2)
        seen(x, (x.int64[0] << 63) // (x.int64[1] | -1))
        """,
    "narrow_types_wrap_and_round_at_each_step": """
        seen(x, (x.int8[0] + x.int8[1]) >> 1)
        seen(x, x.uint16[0] * x.uint16[1] // 3)
        seen(x, -x.int16[0] > 0)
        seen(x, ~x.uint8[0] % 7)
        seen(x, (x.bool[0] + x.bool[1]) * 3)
        seen(x, x.float16[0] * x.float16[1] - x.float16[0])
        seen(x, x.bfloat16[0] * x.bfloat16[1] - x.bfloat16[0])
        """,
    "signed_with_unsigned": """
        seen(x, «np.float32(»x.uint64[0]«)» / «np.float32(»x.int8[0]«)»)
        seen(x, seen(x, x.uint64[0]) > seen(x, x.int64[0]))
        seen(x, -1 < x.uint64[0])
        seen(x, x.int64[0] < 2**63)
        seen(x, seen(x, x.uint64[0]) < 2**64)
        seen(x, -(2**70) >= int(x.int64[1]))
        """,
    "all_items_of_in_are_evaluated_first": """
        seen(x, x.int8[0] in (x.int8[0], seen(x, 1)))
        seen(x, x.int8[0] in (x.int8[1], exchange(x.int8, 0, x.int8[1])))
        """,
    "the_target_of_an_operator_is_found_first": """
        x.int32[exchange(x.int32, 0, np.int32(5)) & 1] += x.int32[0]
        x.int32[1] -= exchange(x.int32, 1, np.int32(7))
        seen(x, x.int32[0])
        seen(x, x.int32[1])
        """,
    "arguments_by_name": """
        seen(x, exchange(x.int16, value=seen(x, x.int16[0]), index=seen(x, 1)))
        seen(x, exchange(x.int16, value=x.int16[0], index=exchange(x.int16, 0, np.int16(3)) & 1))
        seen(x, x.int16[0])
        seen(x, x.int16[1])
        """,
    "constants_that_a_loop_changes": """
        a, b, divisor, is_first = 0, 1, 0, True
        for _ in range(x.uint8[0] % 5):
            if is_first:
                is_first = False
            else:
                seen(x, previous + 10 // divisor)
            previous = x.int16[0] + a
            a, b = b, a + b
            divisor += 1
        seen(x, a)
        seen(x, b)
        """,
    "a_value_from_an_earlier_iteration": """
        for i in range(3):
            for j in range(i, 0, -1):
                if j == 2:
                    seen(x, kept)
                kept = x.float16[0] * j
            i = x.uint8[0] + i
            seen(x, i)
        seen(x, j)
        """,
    "a_loop_widens_a_variable": """
        total = «np.int16(»x.int8[0]«)»
        for i in range(2):
            total += x.uint8[i]
        seen(x, total)
        total = total > 0
        seen(x, total)
        """,
    "a_counter_that_starts_as_a_constant": """
        count, total = 0, x.float32[0]
        while count < 3:
            total += «np.float32(»count«)» / 2 * x.int16[0]
            count += 1
        seen(x, total)
        """,
}
