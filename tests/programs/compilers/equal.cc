/* Functions that a linker may fold into one, and names that are only aliases. */
#define KEPT __attribute__((noinline))

volatile int sink;

extern "C" KEPT int add_apples(int x)
{
    sink ^= x;
    return x * 3;
}

extern "C" KEPT int real(int x)
{
    return sink - x;
}

extern "C" __attribute__((weak, alias("real"))) int weak_alias(int x);

namespace fruit
{
KEPT int add_pears(int x)
{
    sink ^= x;
    return x * 3;
}
} // namespace fruit

struct Basket {
    KEPT Basket();
    KEPT ~Basket();
};

Basket::Basket()
{
    sink = 5;
}

Basket::~Basket()
{
    sink = 6;
}

int main()
{
    Basket basket;
    for (int i = 0; i < 10; i++)
        sink = add_apples(i);
    for (int i = 0; i < 20; i++)
        sink = fruit::add_pears(i);
    sink = weak_alias(1);
    return 0;
}
