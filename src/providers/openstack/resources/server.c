#include "providers/openstack/resources/server.h"

#include <string.h>

#include "base/sanitize.h"
#include "base/suggest.h"
#include "providers/openstack/api/redact.h"

/* cloud-init prints some fifty lines after it has run the user-data. */
#define CONSOLE_LINES 200
#define SHOWN_BYTES 480

static int pick_image(const json_t *images, const char *name, json_t **out, struct lp_error *err)
{
    json_t *found = NULL;
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(images); i++) {
        json_t *image = json_array_get(images, i);
        if (lp_os_text(image, "name"))
            lp_suggest_offer(&suggestion, lp_os_text(image, "name"));
        if (!lp_os_id(image) || (!lp_os_is(image, "name", name) && !lp_os_is(image, "id", name)))
            continue;
        if (found)
            return lp_error_invalid(err, "more than one image is named \"%s\"; give its id", name);
        found = image;
    }
    if (!found && suggestion.nearest)
        return lp_error_invalid(err, "the cloud has no image \"%s\"; the nearest is \"%s\"", name,
                                suggestion.nearest);
    if (!found)
        return lp_error_invalid(err, "the cloud has no image \"%s\"", name);
    if (!lp_os_is(found, "status", "active"))
        return lp_error_invalid(err, "the image \"%s\" is not active", name);
    *out = json_incref(found);
    return 0;
}

int lp_os_image_find(struct lp_os_login *login, const char *name, json_t **out,
                     struct lp_error *err)
{
    LP_AUTO(lp_freep) char *escaped = lp_os_escape(name);
    LP_AUTO(lp_os_json_freep) json_t *images = NULL;
    int rc = lp_os_list(login, LP_OS_IMAGES, "images", &images, err, "/images?name=%s", escaped);
    if (rc == 0 && json_array_size(images) == 0) { /* An id, or a slip. */
        json_decref(LP_TAKE(images));
        rc = lp_os_list(login, LP_OS_IMAGES, "images", &images, err, "/images?limit=500");
    }
    return rc < 0 ? rc : pick_image(images, name, out, err);
}

int lp_os_flavors_list(struct lp_os_login *login, json_t **out, struct lp_error *err)
{
    return lp_os_list(login, LP_OS_COMPUTE, "flavors", out, err, "/flavors/detail");
}

int lp_os_flavor_find(const json_t *flavors, const char *name, const json_t **out,
                      struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(flavors); i++) {
        const json_t *flavor = json_array_get(flavors, i);
        if (lp_os_id(flavor) && (lp_os_is(flavor, "name", name) || lp_os_is(flavor, "id", name))) {
            *out = flavor;
            return 0;
        }
        if (lp_os_text(flavor, "name"))
            lp_suggest_offer(&suggestion, lp_os_text(flavor, "name"));
    }
    return lp_error_invalid(err, "the cloud has no flavor \"%s\"; the nearest is \"%s\"", name,
                            suggestion.nearest ? suggestion.nearest : "none");
}

int lp_os_server_console(struct lp_os_login *login, const char *id, char **out,
                         struct lp_error *err)
{
    LP_AUTO(lp_freep) char *path = lp_format("/servers/%s/action", id);
    LP_AUTO(lp_os_json_freep)
    json_t *body = json_pack("{s{si}}", "os-getConsoleOutput", "length", CONSOLE_LINES);
    LP_AUTO(lp_os_json_freep) json_t *reply = NULL;
    /* A server that never ran gives 409 for good. */
    struct lp_os_call call = {.login = login,
                              .service = LP_OS_COMPUTE,
                              .method = "POST",
                              .path = path,
                              .body = body,
                              .once = true};
    int rc = lp_os_call(&call, &reply, err);
    if (rc < 0)
        return rc;
    const json_t *output = lp_os_get(reply, "output");
    size_t size = json_string_length(output);
    LP_AUTO(lp_freep) char *text = lp_alloc(size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(json_string_value(output)[i] ?: ' ');
    *out = lp_os_redact(text);
    return 0;
}

/* The last lines up to the script's own last word, if it had one, joined by " | ". */
static char *last_lines(char *log)
{
    char *ours = NULL;
    for (char *at = log; (at = strstr(at, "longpole: boot failed")); at++)
        ours = at;
    if (ours)
        ours[strcspn(ours, "\r\n")] = '\0';
    size_t size = strlen(log);
    char *start = log + (size > SHOWN_BYTES ? size - SHOWN_BYTES : 0);
    char *whole = start > log ? strchr(start, '\n') : NULL;
    LP_AUTO(lp_freep) char *joined = NULL;
    FILE *out = lp_memory_stream(&joined, &size);
    char *rest = NULL;
    for (char *line = strtok_r(whole && whole[1] ? whole : start, "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest))
        fprintf(out, "%s%s", ftell(out) > 0 ? " | " : "", line);
    fclose(out);
    return lp_sanitize_line(joined);
}

char *lp_os_server_explain(struct lp_os_login *login, const char *id, const json_t *server)
{
    LP_AUTO(lp_freep) char *fault = lp_os_redact(lp_os_text(server, "fault.message") ?: "");
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(fault);
    LP_AUTO(lp_freep) char *log = NULL;
    struct lp_error ignored;
    LP_AUTO(lp_freep)
    char *lines = lp_os_server_console(login, id, &log, &ignored) == 0 ? last_lines(log) : NULL;
    return lp_format("%s%.300s%s%s%s", *plain ? "fault: " : "", plain, *plain ? "; " : "",
                     lines && *lines ? "console log: " : "no console log", lines ? lines : "");
}
