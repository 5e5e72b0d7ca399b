/* Loads the libraries built from plugin.c, which stand in the current folder. */
#include "../scenario.h"

#include <dlfcn.h>
#include <xray/xray_interface.h>

typedef void (*function)(void);

TRACED void host(function plugin_work, int times)
{
    REPEAT(times)
        plugin_work();
}

UNTRACED void *load(const char *path)
{
    void *library = dlopen(path, given("deepbind") ? RTLD_LAZY | RTLD_DEEPBIND : RTLD_NOW);
    if (!library)
        puts(dlerror());
    EXPECT(library);
    return library;
}

UNTRACED void visit(const char *path, const char *name, int times)
{
    void *library = load(path);
    if (given("repatch"))
        EXPECT(__xray_patch() == SUCCESS);
    host((function)dlsym(library, name), times);
    EXPECT(!dlclose(library));
    EXPECT(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

SCENARIO(in_turn)
{
    REPEAT(atol(argument)) {
        visit("./libalpha.so", "alpha_work", 10);
        visit("./libbeta.so", "beta_work", 20);
    }
}

SCENARIO(by_name)
{
    visit(argument, "alpha_work", 10);
}

SCENARIO(already_loaded)
{
    host((function)dlsym(RTLD_DEFAULT, "alpha_work"), 10);
}

SCENARIO(missing)
{
    EXPECT(!dlopen("./libmissing.so", RTLD_NOW));
    EXPECT(strstr(dlerror(), "libmissing.so"));
    load("./libalpha.so");
    EXPECT(!dlerror());
}

SCENARIO(replaced_on_disk)
{
    visit("./libalpha.so", "alpha_work", 10);
    EXPECT(!rename("libbeta.so", "libalpha.so"));
    visit("./libalpha.so", "beta_work", 20);
}

SCENARIO(starts_after_moving_away)
{
    void *library = load("./libalpha.so");
    char *options;
    EXPECT(asprintf(&options, "output='%s/luge.xray'", get_current_dir_name()) > 0);
    EXPECT(!chdir("/"));
    EXPECT(luge_start(options) == 0);
    host((function)dlsym(library, "alpha_work"), 10);
}

SCENARIO(switched_before_loading)
{
    luge_off("alpha_*");
    visit("./libalpha.so", "alpha_work", 10);
    visit("./libbeta.so", "beta_work", 20);
}

UNTRACED void toggle(void)
{
    luge_off(NULL);
    luge_on(NULL);
}

SCENARIO(while_toggling)
{
    start_workers(1, toggle);
    REPEAT(100)
        visit("./libalpha.so", "alpha_work", 1);
    stop_workers();
    visit("./libbeta.so", "beta_work", 20);
}

static int32_t last_id;

UNTRACED void note_id(int32_t id, XRayEntryType kind)
{
    last_id = id;
}

SCENARIO(xray_objects)
{
    function alpha_work = (function)dlsym(load("./libalpha.so"), "alpha_work");
    EXPECT(__xray_num_objects() == 2 && __xray_max_function_id_in_object(1) == 1);
    EXPECT(__xray_function_address_in_object(1, 1) == (uintptr_t)alpha_work);
    EXPECT(__xray_function_address(__xray_pack_id(1, 1)) == (uintptr_t)alpha_work);
    __xray_set_handler(note_id);
    EXPECT(__xray_patch_object(1) == SUCCESS);
    host(alpha_work, 1);
    EXPECT(last_id == __xray_pack_id(1, 1));
    last_id = 0;
    EXPECT(__xray_unpatch_function(__xray_pack_id(1, 1)) == SUCCESS);
    host(alpha_work, 1);
    EXPECT(last_id == 0);
}
