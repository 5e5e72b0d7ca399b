/* luge view: serves a page that holds the Perfetto UI in a frame and hands it the trace. */
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/convert/convert.h"
#include "tools/embedded.h"
#include "tools/view/server.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct usage usage = {
    "luge view [LOG...] [OPTIONS]",
    "Opens the trace in the Perfetto UI. It goes from here to your browser, and nowhere else.",
    "  luge view luge.xray\n"
    "  luge view luge.xray --port 8123 --no-open    # then: ssh -L 8123:127.0.0.1:8123 HOST\n",
};

static struct bytes convert(const struct trace *trace)
{
    int fd = memfd_create("trace", MFD_CLOEXEC);
    if (fd < 0)
        fail(EXIT_FAILURE, "cannot hold the trace in memory: %s", strerror(errno));
    struct destination *destination = destination_of_fd(fd);
    write_perfetto(trace, destination);
    size_t size = destination_close(destination);
    const char *start = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : "";
    if (start == MAP_FAILED)
        fail(EXIT_FAILURE, "cannot hold the trace in memory: %s", strerror(errno));
    close(fd);
    return (struct bytes){start, size};
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void open_browser(const struct server *server)
{
    const char *browser = setting("BROWSER");
    if (!browser && !setting("DISPLAY") && !setting("WAYLAND_DISPLAY")) {
        say("there is no display; to open this on another machine, run there: "
            "ssh -L %u:127.0.0.1:%u HOST",
            server->port, server->port);
        return;
    }
    char *words[] = {(char *)(browser ? browser : "xdg-open"), (char *)server->url, NULL};
    /* In a session of its own, the browser outlives the Ctrl-C that ends this command. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int error = posix_spawnp(NULL, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (error)
        say("cannot run %s: %s; open the address yourself, or set BROWSER", words[0],
            strerror(error));
}

int view_command(int argc, char **argv)
{
    struct trace_request request = {.clock = TRACE_TIMELINE};
    const char *ui = "https://ui.perfetto.dev";
    uint64_t port = 0;
    bool no_open = false;
    const struct flag flags[] = {
        {"port", "N", flag_count, &port, "Listen on this port of 127.0.0.1; default: any"},
        {"no-open", NULL, flag_switch, &no_open, "Only print the address"},
        {"ui", "URL", flag_text, &ui, "Your own copy of the UI; default: https://ui.perfetto.dev"},
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    if (port > UINT16_MAX)
        fail(EXIT_USAGE, "--port needs a number up to 65535");
    if (strncmp(ui, "https://", 8) != 0 && strncmp(ui, "http://", 7) != 0)
        fail(EXIT_USAGE, "--ui needs an address that starts with https:// or http://");

    struct trace *trace = trace_open(&request);
    if (!trace)
        return EXIT_FAILURE;
    struct server server;
    server_listen(&server, (uint16_t)port);
    struct bytes converted = convert(trace);
    trace_close(trace);

    struct text settings = {0};
    text_put(&settings, "{\"ui\":");
    text_json(&settings, bytes_of(ui));
    text_put(&settings, ",\"title\":");
    text_json(&settings, bytes_of(basename(request.logs.items[0])));
    text_put(&settings, "}");
    const struct resource resources[] = {
        {"", "text/html; charset=utf-8", bytes_of(PAGE_HTML)},
        {"settings", "application/json", {settings.start, settings.size}},
        {"trace", "application/octet-stream", converted},
        {0},
    };

    puts(server.url);
    fflush(stdout);
    if (!no_open)
        open_browser(&server);
    say("serving the trace at that address until Ctrl-C");
    server_run(&server, resources);
}
