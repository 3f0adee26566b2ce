/* The parsers of src/syntax/ and src/base/. */
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "targets.h"
#include "text/decompress.h"
#include "text/ini.h"
#include "text/json/json.h"
#include "text/json/parse.h"
#include "text/json/pull.h"
#include "text/number.h"
#include "text/table/table.h"
#include "text/timestamp.h"
#include "text/yaml.h"

static struct lp_error err;

/* The text after so many spaces that the stream's first read ends inside it. */
static struct lp_input straddling(struct lp_slice text)
{
    size_t spaces = LP_STREAM_PEEK_BYTES - fuzz_position(text) % LP_STREAM_PEEK_BYTES;
    char *data = memset(lp_alloc(spaces + text.size), ' ', spaces);
    memcpy(data + spaces, text.data, text.size);
    return (struct lp_input){"fuzz", data, spaces + text.size};
}

/* Whatever goes in, UTF-8 without a CR comes out. */
static void fuzz_stream(struct lp_slice bytes)
{
    lp_decompress_enable_libarchive();
    LP_AUTO(lp_input_done) struct lp_input moved = straddling(bytes);
    const struct lp_slice ways[] = {bytes, {moved.data, moved.size}};
    for (size_t i = 0; i < (bytes.size % 8 == 0 ? 2 : 1); i++) {
        LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
        if (lp_stream_open_memory("fuzz", ways[i], &stream, &err) < 0)
            continue;
        for (struct lp_slice line;
             stream->line < 1000 && lp_stream_line(stream, &line, &err) > 0;) {
            json_auto_t *checked = json_stringn(line.data, line.size);
            assert(checked && !memchr(line.data, '\r', line.size));
        }
    }
}

static json_t *pull_value(struct lp_pull *pull)
{
    struct lp_slice text;
    double real;
    bool truth;
    enum lp_pull_kind kind = lp_pull_peek(pull);
    if (kind == LP_PULL_ARRAY && lp_pull_array(pull)) {
        json_t *array = json_array();
        while (lp_pull_item(pull))
            json_array_append_new(array, pull_value(pull));
        return array;
    }
    if (kind == LP_PULL_OBJECT && lp_pull_object(pull)) {
        json_t *object = json_object();
        while (lp_pull_key(pull, &text)) {
            LP_AUTO(lp_freep) char *key = lp_strndup(text.data, text.size);
            json_object_set_new(object, key, pull_value(pull));
        }
        return object;
    }
    if (kind == LP_PULL_STRING && lp_pull_text(pull, &text))
        return json_stringn(text.data, text.size);
    if (kind == LP_PULL_NUMBER && lp_pull_double(pull, &real))
        return json_real(real);
    return kind == LP_PULL_BOOL && lp_pull_bool(pull, &truth) ? json_boolean(truth) : json_null();
}

/* NULL unless the text is one document. Without `take` it is only skipped, and gives null. */
static json_t *pull_document(const struct lp_input *text, bool take, bool shell)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    if (lp_stream_open_memory("fuzz", (struct lp_slice){text->data, text->size}, &stream, &err) < 0)
        return NULL;
    LP_AUTO(lp_pull_done) struct lp_pull pull = lp_pull_start(stream, &err);
    pull.shell = shell;
    json_auto_t *value = !lp_pull_document(&pull) ? NULL : take ? pull_value(&pull) : json_null();
    return lp_pull_document(&pull) || pull.rc < 0 ? NULL : json_incref(value);
}

/* Whether it may be one of the few texts on which we differ from jansson on purpose. */
static bool is_excused(const struct lp_input *text, const json_error_t *problem)
{
    return strstr(text->data, "NaN") || strstr(text->data, "Infinity") ||
           strstr(problem->text, "Unicode") ||
           json_error_code(problem) == json_error_numeric_overflow ||
           json_error_code(problem) == json_error_null_byte_in_key;
}

static void fuzz_json_pull(struct lp_slice bytes)
{
    LP_AUTO(lp_input_done) struct lp_input text = {0};
    if (!fuzz_decode(bytes, &text))
        return;
    json_auto_t *ours = pull_document(&text, true, false);
    json_auto_t *skipped = pull_document(&text, false, false);
    json_auto_t *lenient = pull_document(&text, true, true);
    assert(!ours == !skipped && (!ours || json_equal(ours, lenient)));
    if (strlen(text.data) < text.size || strstr(text.data, "\ufeff"))
        return;
    if (text.size % 8 == 0) {
        LP_AUTO(lp_input_done)
        struct lp_input moved = straddling((struct lp_slice){text.data, text.size});
        json_auto_t *again = pull_document(&moved, true, true);
        assert(lenient ? json_equal(lenient, again) : !again);
    }
    json_error_t problem;
    json_auto_t *theirs = json_loadb(
        text.data, text.size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    json_auto_t *quick =
        lp_json_load((struct lp_slice){text.data, text.size},
                     JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    assert(theirs ? json_equal(quick, theirs) : !quick);
    if (theirs)
        assert(json_equal(ours, theirs) || (!ours && text.size > LP_LIMIT_JSON_DEPTH));
    else
        assert(!ours || is_excused(&text, &problem));
}

static void fuzz_table(struct lp_slice bytes)
{
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    struct lp_table_options options = {
        "name|size|when", {bytes.size % 3, bytes.size / 3 % 3}, &left_out};
    if (lp_stream_open_memory("fuzz", bytes, &stream, &err) < 0 ||
        lp_table_open(stream, &options, &table, &err) < 0)
        return;
    const int columns[] = {lp_table_find(table, "name"), lp_table_find_optional(table, "when|size"),
                           0, 1, 2};
    for (uint64_t line = 0; lp_table_next(table) > 0; line = lp_table_line(table)) {
        assert(lp_table_line(table) >= line);
        for (size_t i = 0; i < LP_COUNT(columns); i++) {
            double value = 0;
            int64_t ns;
            struct lp_slice unit;
            lp_table_quantity(table, columns[i], &value, &unit);
            lp_table_time(table, columns[i], &ns);
            assert(isfinite(value));
        }
    }
}

static void fuzz_number(struct lp_slice bytes)
{
    double value;
    size_t size = lp_number_scan(bytes, &value);
    LP_AUTO(lp_freep) char *taken = lp_strndup(bytes.data, size);
    assert(size == 0 || value == strtod(taken, NULL));
    int64_t whole;
    if (lp_number_parse_integer(bytes, &whole))
        assert((double)whole == value);
    if (lp_number_parse_scaled(bytes, 9, &whole))
        assert(fabs((double)whole - value * 1e9) <= 0.5 + fabs(value) * 1e-6);
    struct lp_plain_number plain;
    if (lp_number_respell(bytes, LP_DECIMAL_COMMA, &plain))
        assert(plain.taken <= bytes.size);
}

static void fuzz_stamp(struct lp_slice bytes)
{
    struct lp_timestamp stamp, ordered;
    size_t size = lp_timestamp_scan(bytes, LP_DATE_ORDER_AUTO, &stamp);
    bool whole = lp_timestamp_parse(bytes, LP_DATE_ORDER_AUTO, &ordered);
    assert(size <= bytes.size && whole == (size > 0 && size == bytes.size));
    assert(!whole || ordered.ns == stamp.ns);
    /* A stamp that is called unambiguous has no second reading, unless by custom, as with dots. */
    bool is_sure = size > 0 && !stamp.ambiguous && !memchr(bytes.data, '.', size);
    for (enum lp_date_order order = LP_DAY_FIRST; order <= LP_MONTH_FIRST; order++)
        if (lp_timestamp_scan(bytes, order, &ordered) > 0 && is_sure)
            assert(ordered.ns == stamp.ns);
}

static void fuzz_units(struct lp_slice bytes)
{
    LP_AUTO(lp_freep) char *text = fuzz_text(bytes);
    for (enum lp_unit unit = LP_UNIT_COUNT; unit <= LP_UNIT_FRACTION; unit++) {
        double value;
        uint64_t whole, again = 0;
        if (lp_units_parse(text, unit, &value, &err) == 0) {
            assert(isfinite(value) && value >= 0);
            lp_units_round(value, unit);
            lp_units_exact(value, unit);
        }
        if (unit <= LP_UNIT_DURATION && lp_units_parse_integer(text, unit, &whole, &err) == 0) {
            lp_units_parse_integer(lp_units_exact_integer(whole, unit).text, unit, &again, &err);
            assert(again == whole);
        }
    }
}

static void fuzz_yaml(struct lp_slice bytes)
{
    LP_AUTO(lp_input_done) struct lp_input input = fuzz_input(bytes);
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    if (lp_yaml_parse(&input, &root, &err) == 0)
        json_decref(lp_json_from_node(root));
}

static void fuzz_ini(struct lp_slice bytes)
{
    LP_AUTO(lp_input_done) struct lp_input input = fuzz_input(bytes);
    LP_AUTO(lp_node_freep) struct lp_node *lines = NULL;
    lp_ini_sniff(&input);
    lp_ini_parse(&input, &lines, &err);
}

const struct fuzz_target fuzz_syntax_targets[] = {
    {"stream", fuzz_stream},
    {"json_pull", fuzz_json_pull},
    {"table", fuzz_table},
    {"number", fuzz_number},
    {"stamp", fuzz_stamp},
    {"units", fuzz_units},
    {"yaml", fuzz_yaml},
    {"ini", fuzz_ini},
    {0},
};
