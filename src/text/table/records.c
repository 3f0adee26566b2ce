/* JSON objects as the rows of a table. */
#include <stdlib.h>

#include "text/table/header.h"
#include "text/table/state.h"

static int column_for_new_key(struct lp_table_reader *table, struct lp_slice key)
{
    uint32_t fingerprint = lp_header_fingerprint(key);
    for (size_t i = 0; i < table->column_count; i++) {
        struct lp_table_column *column = &table->columns[i];
        if (column->awaited && lp_header_matches(key, column->awaited)) {
            free(column->header);
            column->header = lp_strndup(key.data, key.size);
            lp_table_settle(table, column);
            return (int)i;
        }
        if (column->fingerprint == fingerprint && lp_header_is(lp_slice_of(column->header), key))
            return (int)i;
    }
    return lp_table_add_column(table, key);
}

static int column_for_key(struct lp_table_reader *table, struct lp_slice key)
{
    struct lp_table_records *records = &table->records;
    uint32_t count = records->keys.count;
    uint32_t number = lp_interner_add(&records->keys, key);
    if (number == count)
        *LP_APPEND(records->column_of_key, count) = column_for_new_key(table, key);
    if (number >= LP_LIMIT_COLUMNS)
        lp_pull_fail(&records->pull, "more different keys than the limit, %d", LP_LIMIT_COLUMNS);
    return records->column_of_key[number];
}

static void append(struct lp_table_records *records, struct lp_slice text)
{
    if (records->size + text.size > LP_LIMIT_PIECE_BYTES)
        lp_pull_fail(&records->pull, "this record is longer than the limit, %zuMiB",
                     LP_LIMIT_PIECE_BYTES >> 20);
    if (records->size + text.size >= records->capacity) {
        records->capacity = 2 * (records->size + text.size) + 64;
        records->text = lp_resize(records->text, records->capacity, 1);
    }
    memcpy(records->text + records->size, text.data, text.size);
    records->size += text.size;
}

static void append_value(struct lp_table_records *records)
{
    struct lp_pull *pull = &records->pull;
    struct lp_slice text;
    if (lp_pull_peek(pull) != LP_PULL_ARRAY) {
        if (lp_pull_text(pull, &text))
            append(records, text);
        return;
    }
    for (lp_pull_array(pull); lp_pull_item(pull);) {
        if (lp_pull_text(pull, &text)) {
            append(records, text);
            append(records, lp_slice_of(" "));
        }
    }
}

static void read_members(struct lp_table_reader *table)
{
    struct lp_table_records *records = &table->records;
    struct lp_csv_row *row = &table->row;
    records->size = 0;
    row->count = 0;
    for (struct lp_slice key; lp_pull_key(&records->pull, &key);) {
        size_t column = (size_t)column_for_key(table, key), start = records->size;
        while (row->count <= column)
            lp_csv_row_add(row, lp_slice_of(""));
        append_value(records);
        table->columns[column].text_offset = start;
        row->fields[column].size = records->size - start;
    }
    /* Only now has the text stopped moving. */
    for (size_t i = 0; i < row->count; i++)
        if (row->fields[i].size > 0)
            row->fields[i] = lp_slice_trim((struct lp_slice){
                records->text + table->columns[i].text_offset, row->fields[i].size});
}

int lp_table_next_record(struct lp_table_reader *table)
{
    struct lp_pull *pull = &table->records.pull;
    while (lp_pull_record(pull)) {
        table->line = lp_pull_line(pull);
        if (lp_pull_object(pull)) {
            read_members(table);
            table->rc = pull->rc;
            return pull->rc < 0 ? pull->rc : 1;
        }
        lp_reasons_count(table->options.left_out, "not_an_object", table->stream->name,
                         table->line);
    }
    table->rc = pull->rc;
    return pull->rc;
}
