"""The device's functions that the C library declares. They are listed, so that the system's headers do not matter."""

FORMS = {
    "float {}(float x)": """
        acosf acoshf asinf asinhf atanf atanhf cbrtf ceilf cosf coshf erfcf erff exp10f exp2f expf expm1f fabsf floorf
        j0f j1f lgammaf log10f log1pf log2f logbf logf nearbyintf rintf roundf sinf sinhf sqrtf tanf tanhf tgammaf
        truncf y0f y1f""",
    "float {}(float x, float y)": "copysignf fdimf fmaxf fminf fmodf hypotf nextafterf powf remainderf",
    "float {}(float y, float x)": "atan2f",
    "float {}(float x, float y, float z)": "fmaf",
    "float {}(float x, float y, int* quotient)": "remquof",
    "float {}(float x, float* whole)": "modff",
    "float {}(float x, int exponent)": "ldexpf scalbnf",
    "float {}(float x, long exponent)": "scalblnf",
    "float {}(float x, int* exponent)": "frexpf",
    "float {}(int order, float x)": "jnf ynf",
    "void {}(float x, float* sine, float* cosine)": "sincosf",
    "bool {}(float x)": "isfinite isinf isnan signbit",
    "int {}(float x)": "ilogbf",
    "long {}(float x)": "lrintf lroundf",
    "long {}(long x)": "labs",
    "long long {}(float x)": "llrintf llroundf",
    "long long {}(long long x)": "llabs",
    "int {}(const char* format, ...)": "printf",
    "long {}()": "clock",
}

BUILT_IN = ("clock", "printf")
"""These need no include. The others are in the SIMT API's header."""
