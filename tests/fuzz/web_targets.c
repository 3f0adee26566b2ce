/* The parsers of templates, and of what a server sends to a user. */
#include "targets.h"
#include "text/json/json.h"
#include "workloads/http/requests/cookies.h"
#include "workloads/http/requests/data.h"
#include "workloads/http/requests/decompress.h"
#include "workloads/http/requests/excerpt.h"
#include "workloads/http/requests/json_path.h"
#include "workloads/http/requests/message.h"
#include "workloads/http/requests/template.h"

static bool holds_any(struct lp_slice text, const char *bytes)
{
    for (; *bytes; bytes++)
        if (memchr(text.data, *bytes, text.size))
            return true;
    return memchr(text.data, '\0', text.size) != NULL;
}

static int find_saved(struct lp_template_scope *scope, const char *name,
                      struct lp_template_name *out, struct lp_error *err)
{
    (void)scope;
    *out = (struct lp_template_name){.kind = *name == 'u' ? LP_TEMPLATE_UUID : LP_TEMPLATE_SAVED};
    return *name == 'x' ? lp_error_invalid(err, "unknown name") : 0;
}

/* A template, and on the next line the value of its names. No value may break a line of the head.
 */
static void fuzz_template(struct lp_slice bytes)
{
    struct lp_slice text = fuzz_cut(&bytes, '\n');
    LP_AUTO(lp_buffer_done) struct lp_buffer value = {0};
    lp_buffer_add(&value, bytes);
    const struct lp_template_values values = {.saved = &value, .random = &(struct lp_random){0}};
    for (enum lp_template_syntax syntax = 0; syntax <= LP_TEMPLATE_XML; syntax++) {
        LP_AUTO(lp_template_done) struct lp_template template = {0};
        LP_AUTO(lp_buffer_done) struct lp_buffer scratch = {0};
        struct lp_error err;
        int rc =
            lp_template_add(&template, text, syntax, &(struct lp_template_scope){find_saved}, &err);
        struct lp_slice filled = lp_template_fill(&template, &values, &scratch);
        assert(rc == 0 || filled.size == 0);
        assert(syntax != LP_TEMPLATE_URL || !holds_any(filled, " \r\n#"));
        assert(syntax != LP_TEMPLATE_HEADER || holds_any(text, "\r") || !holds_any(filled, "\r\n"));
    }
}

/* A path, and on the next line a reply. What jansson reads must be valid here too. */
static void fuzz_json_path(struct lp_slice bytes)
{
    LP_AUTO(lp_freep) char *text = fuzz_text(fuzz_cut(&bytes, '\n'));
    LP_AUTO(lp_input_done) struct lp_input reply = fuzz_input(bytes);
    const struct lp_slice body = {reply.data, reply.size};
    json_auto_t *parsed = json_loadb(body.data, body.size, JSON_DECODE_ANY, NULL);
    bool is_valid = lp_json_is_valid(body);
    assert(is_valid || !parsed || body.size > 512 || holds_any(body, ""));

    LP_AUTO(lp_json_path_done) struct lp_json_path path = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer scratch = {0};
    struct lp_error err;
    struct lp_slice value;
    if (!is_valid || lp_json_path_parse(text, &path, &err) < 0 ||
        !lp_json_path_find(&path, body, &scratch, &value))
        return;
    struct lp_slice unquoted = lp_json_unquote(value, &scratch);
    json_auto_t *found = json_loadb(value.data, value.size, JSON_DECODE_ANY, NULL);
    assert(found || !parsed);
    assert(!json_is_string(found) || lp_slice_is(unquoted, json_string_value(found)));
}

/* A Set-Cookie header on each line. */
static void fuzz_cookies(struct lp_slice bytes)
{
    const struct lp_cookie_request request = {lp_slice_of("www.shop.test:8080"),
                                              lp_slice_of("/a/b?c"), true, 1700000000000};
    LP_AUTO(lp_buffer_done) struct lp_buffer jar = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer header = {0};
    while (bytes.size > 0)
        lp_cookies_set(&jar, &request, fuzz_cut(&bytes, '\n'));
    struct lp_cookie_request elsewhere = request;
    elsewhere.authority = lp_slice_of("other.test");
    lp_cookies_get(&jar, &elsewhere, &header);
    assert(header.size == 0);
    lp_cookies_get(&jar, &request, &header);
    assert(!holds_any(lp_buffer_slice(&header), "\r\n"));
}

/* A Location, which is also taken for a failing reply's body. */
static void fuzz_redirect(struct lp_slice bytes)
{
    const struct lp_http_reference reference = lp_http_reference_split(bytes);
    LP_AUTO(lp_buffer_done) struct lp_buffer path = {0};
    lp_http_reference_resolve(&reference, lp_slice_of("/a/b?c"), &path);
    assert(*path.data == '/' && !holds_any(lp_buffer_slice(&path), " \r\n#"));

    const struct lp_http_request request = {
        .path = lp_buffer_slice(&path), .headers = lp_slice_of(""), .body = lp_slice_of("")};
    LP_AUTO(lp_freep) char *excerpt = lp_http_excerpt(&request, 500, bytes, NULL, 0);
    assert(strlen(excerpt) < 220 && !holds_any(lp_slice_of(excerpt), "\033\n"));
}

static void fuzz_data(struct lp_slice bytes)
{
    const struct lp_data_keys keys = {.file = "fuzz", .order = LP_DATA_UNIQUE};
    struct lp_data *data = lp_data_new("row", &keys, (struct lp_agent_place){0, 1}, 0);
    struct lp_error err;
    if (lp_data_read(data, &bytes, "id", &err) == 0) {
        uint64_t count = 0;
        for (const char *row; (row = lp_data_draw(data, NULL)); count++)
            assert(lp_data_field(row, (uint32_t)data->column_count).size == 0);
        assert(count == data->row_count);
    }
    lp_data_free(data);
}

/* A line with the Content-Encoding, and then the body. */
static void fuzz_compressed_body(struct lp_slice bytes)
{
    const size_t limit = 1 << 16;
    const struct lp_slice encoding = fuzz_cut(&bytes, '\n');
    if (bytes.size == 0)
        return;
    struct lp_http_decompressor *decompressor = NULL;
    LP_AUTO(lp_buffer_done) struct lp_buffer first = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer second = {0};
    const char *fault = lp_http_decompress(&decompressor, encoding, bytes, limit, &first);
    assert(first.size <= 2 * limit + 2 * bytes.size);
    /* No reply leaves anything behind for the next. */
    const char *again = lp_http_decompress(&decompressor, encoding, bytes, limit, &second);
    assert(fault == again &&
           (fault || lp_slice_equal(lp_buffer_slice(&first), lp_buffer_slice(&second))));
    lp_http_decompressor_free(decompressor);
}

const struct fuzz_target fuzz_web_targets[] = {
    {"template", fuzz_template},
    {"json_path", fuzz_json_path},
    {"cookies", fuzz_cookies},
    {"redirect", fuzz_redirect},
    {"data", fuzz_data},
    {"compressed_body", fuzz_compressed_body},
    {0},
};
