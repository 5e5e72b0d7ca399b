// Types for which calling conventions have rules of their own.
struct odd0 {
};
struct odd1 {
    odd0 a;
};
struct odd2 {
    odd0 a;
    float f;
};
struct odd3 {
    float a[2];
};
struct odd4 {
    float a[3];
    int b;
};
union odd5 {
    float f;
    int i;
};
union odd6 {
    float f;
    double d;
};
struct odd7 {
    int a : 3;
    long b : 40;
    float c;
};
struct odd8 {
    alignas(16) long a;
};
struct odd9 {
    long double d;
};
typedef __int128 odd10;
typedef _Complex float odd11;
typedef _Complex double odd12;
struct odd13 {
    odd13() {}
    odd13(const odd13 &) {}
    int a;
};
struct odd14 {
    ~odd14() {}
    float a;
};
struct odd15 {
    virtual void f() {}
};
struct odd16 : odd0 {
    double d;
};
struct odd17 : odd3 {
    float g;
};
typedef float odd18 __attribute__((vector_size(16)));
struct odd19 {
    odd18 v;
};
typedef int odd0::*odd20;
typedef void (odd0::*odd21)();
typedef decltype(nullptr) odd22;
struct odd23 {
    odd23() {}
    odd23(odd23 &&) = default;
    odd23(const odd23 &) = default;
    long a, b;
};
struct odd24 {
    char c[9];
};
struct odd25 {
    double a, b, c, d;
};
struct odd26 {
    double a[5];
};
enum class odd27 : char { A };
struct odd28 {
    static int s;
    float a;
};
struct odd29 {
    [[no_unique_address]] odd0 e;
    float a;
};
struct odd30 {
    int : 0;
    float a;
    float b;
};
struct odd31 {
    float a;
    int z[0];
};
struct odd32 {
    odd13 m;
};
struct alignas(32) odd33 {
    long a;
};
struct odd34 {
    __int128 a;
};
typedef _Complex long double odd35;
struct odd36 {
    float a;
    double b;
};
struct odd37 {
    odd0 a, b;
    long c;
};
struct odd38 {
    odd11 c;
    float f;
};
struct __attribute__((packed)) odd39 {
    char a;
    long b;
};
union odd40 {
    long double d;
    long i;
};
struct odd41 {
    odd41() {}
    odd41(odd41 &&) {}
    odd41(const odd41 &) = default;
    long a;
};
struct odd42 {
    template <class T> odd42(T &&) {}
    odd42() {}
    long a;
};
typedef int odd43 __attribute__((vector_size(8)));
struct odd44 {
    odd44() = default;
    odd44(const odd44 &) = default;
    ~odd44() = default;
    double a;
};
struct odd45 {
    odd45 &operator=(const odd45 &)
    {
        return *this;
    }
    long a;
};
struct odd46 {
    float a;
    odd0 e;
    float b;
};
struct odd47 {
    char a[3];
};
struct odd48 : odd0, odd3 {
};
typedef long odd49 __attribute__((aligned(16)));
struct alignas(16) odd50 {
    long a;
};
struct odd51 {
    odd50 m;
};
struct alignas(16) odd52 {
    double a, b;
};
struct odd53 {
    alignas(32) double a;
    double b, c, d;
};
struct odd54 {
    long double a, b;
};
