/* GCC puts each label `rare` in a cold part, which only a computed goto leads to. */
#include <stdio.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

KEPT unsigned twice(unsigned x)
{
    return 2 * x;
}

KEPT __attribute__((cold)) unsigned rarely(unsigned x)
{
    return x * x + 1000;
}

KEPT unsigned with_frame(unsigned x)
{
    static void *const labels[] = {&&usual, &&other, &&rare};
    unsigned kept = twice(x);
    goto *labels[twice(x) % 3];
usual:
    return kept + 1;
other:
    return kept * 5;
rare:
    return rarely(kept ^ x);
}

KEPT unsigned with_red_zone(unsigned x)
{
    static void *const labels[] = {&&usual, &&other, &&rare};
    volatile unsigned kept[4] = {x, x + 1, x + 2, x + 3};
    goto *labels[x % 3];
usual:
    return kept[0] + 1;
other:
    return kept[1] * 5;
rare:
    return rarely(kept[2] + kept[3]);
}

int main(void)
{
    unsigned sum = rarely(0);
    for (unsigned i = 0; i < 30; i++)
        sum = sum * 31 + with_frame(i) + with_red_zone(i);
    printf("sum=%u\n", sum);
}
