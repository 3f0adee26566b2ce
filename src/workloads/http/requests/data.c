#include "workloads/http/requests/data.h"

#include "base/keys.h"
#include "base/suggest.h"
#include "text/table/header.h"
#include "text/table/table.h"

/* Finding a row skips fewer than this many others, and the index costs one byte a row. */
enum {
    ROWS_A_START = 4
};

int lp_data_keys_read(const struct lp_node *entry, struct lp_data_keys *out, struct lp_error *err)
{
    static const char *const orders[] = {"in_order", "shuffled", "zipf", "unique", NULL};
    static const struct lp_key keys[] = {
        {"file", LP_FIELD(struct lp_data_keys, file), .required = true},
        {"order", LP_FIELD(struct lp_data_keys, order), .choices = orders,
         .default_value = "in_order"},
        {"zipf_exponent", LP_FIELD(struct lp_data_keys, zipf_exponent), .default_value = "0.99",
         .min = "0.01", .max = "10"},
        {0},
    };
    *out = (struct lp_data_keys){0};
    if (entry->text)
        return lp_key_read(&keys[0], entry, out, err);
    int rc = lp_keys_read(keys, LP_SCOPE_ALL, "an entry of data", entry, out, err);
    const struct lp_node *exponent = lp_node_get(entry, "zipf_exponent");
    if (rc == 0 && exponent && out->order != LP_DATA_ZIPF)
        return lp_node_invalid(exponent, err, "zipf_exponent: it takes order: zipf");
    return rc;
}

struct lp_data *lp_data_new(const char *name, const struct lp_data_keys *keys,
                            struct lp_agent_place agent, uint64_t seed)
{
    struct lp_data *data = lp_alloc(sizeof *data);
    data->name = lp_strdup(name);
    data->file = lp_strdup(keys->file);
    data->order = keys->order;
    data->zipf.exponent = keys->zipf_exponent;
    data->agent = agent;
    data->seed = lp_random_derive(seed, agent.index);
    return data;
}

void lp_data_free(struct lp_data *data)
{
    lp_free_texts(data->columns, data->column_count);
    lp_buffer_done(&data->text);
    free(data->starts);
    free(data->name);
    free(data->file);
    free(data);
}

static void add_row(struct lp_data *data, const struct lp_table_reader *table)
{
    if (data->row_count++ % ROWS_A_START == 0)
        *LP_APPEND(data->starts, data->start_count) = (uint32_t)data->text.size;
    /* Empty fields at the end are left off: a JSON record may have few of many keys. */
    int count = lp_table_column_count(table);
    while (count > 0 && lp_table_text(table, count - 1).size == 0)
        count--;
    for (int i = 0; i < count; i++) {
        if (i > 0)
            lp_buffer_add_byte(&data->text, (char)LP_DATA_FIELD_END);
        lp_buffer_add(&data->text, lp_table_text(table, i));
    }
    lp_buffer_add_byte(&data->text, (char)LP_DATA_ROW_END);
}

/* Files that were joined repeat their header. Any other row that is left out would change the load
 * unseen. */
static int check_left_out(const struct lp_reasons *left_out, struct lp_error *err)
{
    for (size_t i = 0; i < left_out->count; i++) {
        const struct lp_reason *reason = &left_out->items[i];
        if (strcmp(reason->name, "too_many_fields") == 0)
            return lp_error_invalid(err,
                                    "%s: the row has more fields than the header; put quotes "
                                    "around a value that holds the separator",
                                    reason->first_location);
        if (strcmp(reason->name, "not_an_object") == 0)
            return lp_error_invalid(err, "%s: expected an object, whose keys are the columns",
                                    reason->first_location);
    }
    return 0;
}

int lp_data_read(struct lp_data *data, const struct lp_slice *text, const char *column,
                 struct lp_error *err)
{
    LP_AUTO(lp_reasons_done) struct lp_reasons left_out = {0};
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    LP_AUTO(lp_table_closep) struct lp_table_reader *table = NULL;
    const struct lp_table_options options = {.names = column, .left_out = &left_out};
    int rc = text ? lp_stream_open_memory(data->file, *text, &stream, err)
                  : lp_stream_open(data->file, &stream, err);
    if (rc == 0)
        rc = lp_table_open_data(stream, &options, &table, err);
    if (rc < 0)
        return rc;
    while ((rc = lp_table_next(table)) > 0) {
        if (data->text.size > UINT32_MAX)
            return lp_error_invalid(err, "%s: larger than the limit for data, 4GiB", stream->name);
        if (!lp_slice_is(lp_table_text(table, 0), "```")) /* The end of a block of Markdown. */
            add_row(data, table);
    }
    if (rc < 0 || (rc = check_left_out(&left_out, err)) < 0)
        return rc;
    if (data->row_count == 0)
        return lp_error_invalid(err, "%s: expected a line of column names, and rows below it",
                                stream->name);
    for (int i = 0; i < lp_table_column_count(table); i++)
        *LP_APPEND(data->columns, data->column_count) = lp_strdup(lp_table_header(table, i));
    data->zipf = lp_zipf_of(data->row_count, data->zipf.exponent);
    return 0;
}

int lp_data_find_column(const struct lp_data *data, const char *name, uint32_t *out,
                        struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    size_t found = 0;
    for (uint32_t i = 0; i < data->column_count; i++) {
        lp_suggest_offer(&suggestion, data->columns[i]);
        if (lp_header_matches(lp_slice_of(data->columns[i]), name)) {
            *out = i;
            found++;
        }
    }
    if (found > 1)
        return lp_error_invalid(err, "%s has %zu columns called \"%s\"", data->file, found, name);
    if (found == 0 && lp_suggest_is_near(&suggestion))
        return lp_error_invalid(err, "%s has no column \"%s\"; did you mean \"%s\"?", data->file,
                                name, suggestion.nearest);
    /* The columns are not listed: without a header, they would be someone's name and password. */
    if (found == 0)
        return lp_error_invalid(err, "%s has no column \"%s\"; its first line names its columns",
                                data->file, name);
    return 0;
}

static uint64_t next_number(struct lp_data *data, struct lp_random *random)
{
    if (data->order == LP_DATA_ZIPF)
        return lp_zipf_draw(&data->zipf, random);
    uint64_t drawn = atomic_fetch_add_explicit(&data->drawn, 1, memory_order_relaxed);
    uint64_t count = data->row_count;
    if (data->order == LP_DATA_UNIQUE)
        return drawn * data->agent.limit + data->agent.index;
    if (data->order == LP_DATA_SHUFFLED)
        return lp_shuffle(drawn % count, count, lp_random_derive(data->seed, drawn / count));
    /* Agents start far apart, or they would all ask for the same row at once. */
    return (drawn + count * data->agent.index / data->agent.limit) % count;
}

const char *lp_data_draw(struct lp_data *data, struct lp_random *random)
{
    uint64_t number = next_number(data, random);
    if (number >= data->row_count)
        return NULL;
    const char *row = data->text.data + data->starts[number / ROWS_A_START];
    for (uint64_t skip = number % ROWS_A_START; skip > 0; skip--)
        row = (const char *)rawmemchr(row, LP_DATA_ROW_END) + 1;
    return row;
}
