/* At -O3, compilers change how each of these is called, and DWARF misleads. */
#define USE(value) __asm__ volatile("" : : "m"(value) : "memory")
#define CHANGED __attribute__((noinline)) static

struct large {
    long first, second, third;
} source = {1, 2, 3}, copy;
long one = 1;

/* Clang passes no text, and lists only the slot that the function copies it to. */
CHANGED void f0(const char *text)
{
    USE(text);
}

/* On AArch64, clang passes the result's address in the place of `number`. */
CHANGED struct large f1(long number)
{
    USE(number);
    return source;
}

/* On AArch64, GCC lists a register that has the address of `last` only after the prologue. */
CHANGED void f2(long constant, long a, long b, long c, long d, long e, long f, long g, long h,
                struct large last)
{
    USE(constant);
    __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f), "r"(g), "r"(h));
    USE(last);
}

int main(void)
{
    f0("text");
    copy = f1(one);
    f2(7, one, one, one, one, one, one, one, one, source);
}
