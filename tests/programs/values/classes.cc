/* C++'s ways to pass values. */
#include "../runtime/scenario.h"

#include <memory>
#include <string>
#include <string_view>

template <class... Values> LUGE_NO_TRACE inline void use(Values &...values)
{
    const void *addresses[] = {&values...};
    __asm__ volatile("" : : "r"(addresses) : "memory");
}

namespace shop
{

enum class Size : unsigned char { Small, Large = 200 };

struct Base {
    long id = 9;
};

struct Guard {
    ~Guard()
    {
        KEEP();
    }
    int held;
};

struct Cart : Base {
    std::string owner = "an owner whose name is too long for the string itself";
    std::unique_ptr<Base> next = std::make_unique<Base>();
    OPAQUE bool put(const std::string &item, Size size, const int &count);
};

bool Cart::put(const std::string &item, Size size, const int &count)
{
    use(*this, item, size, count);
    return true;
}

OPAQUE std::string join(std::string left, std::string_view right, Guard guard, int last)
{
    use(guard, last);
    return left += right;
}

} // namespace shop

SCENARIO(classes)
{
    shop::Cart cart;
    volatile shop::Size size = shop::Size::Large;
    volatile int last = 4;
    std::string zeros("a\0b", 3);
    EXPECT(UNKNOWN(&cart)->put(zeros, size, 3));
    EXPECT(shop::join("left", std::string_view(UNKNOWN("right and more"), last + 1), {last + 2},
                      last) == "leftright");
}
