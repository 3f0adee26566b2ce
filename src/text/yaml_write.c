/* Documents as YAML, through libyaml's emitter. */
#include <regex.h>
#include <stdlib.h>
#include <yaml.h>

#include "base/sanitize.h"
#include "text/yaml.h"

/* What a reader of YAML 1.1 or 1.2 takes for something other than text, unless it is in quotes. */
#define TYPED_SPELLINGS                                                                            \
    "^(y|n|yes|no|on|off|true|false|<<|=|[-+]?\\.inf|\\.nan|[-+]?0[box][0-9a-f_]+|"                \
    "[-+]?\\.?[0-9][0-9_]*(:[0-5]?[0-9])*(\\.[0-9_]*)?(e[-+]?[0-9]+)?|"                            \
    "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([t ].*)?)$"

static bool needs_quotes(const regex_t *typed, const char *text, bool is_string)
{
    return lp_yaml_spells_null(text) || (is_string && regexec(typed, text, 0, NULL, 0) == 0);
}

static void emit_scalar(yaml_emitter_t *emitter, const char *raw, bool quote)
{
    LP_AUTO(lp_freep) char *text = lp_sanitize_utf8(raw);
    yaml_event_t event;
    if (yaml_scalar_event_initialize(&event, NULL, NULL, (yaml_char_t *)text, -1, 1, 1,
                                     quote ? YAML_DOUBLE_QUOTED_SCALAR_STYLE
                                           : YAML_ANY_SCALAR_STYLE))
        yaml_emitter_emit(emitter, &event);
}

static void emit(yaml_emitter_t *emitter, const regex_t *typed, const struct lp_node *node)
{
    if (node->kind == LP_NODE_NULL || node->kind == LP_NODE_SCALAR) {
        emit_scalar(emitter, node->text ? node->text : "null",
                    node->text && needs_quotes(typed, node->text, node->is_string));
        return;
    }
    bool is_map = node->kind == LP_NODE_MAP;
    bool flat = node->count == 0 || node->items[0]->kind == LP_NODE_SCALAR;
    yaml_event_t event;
    if (is_map)
        yaml_mapping_start_event_initialize(&event, NULL, NULL, 1, YAML_BLOCK_MAPPING_STYLE);
    else
        yaml_sequence_start_event_initialize(
            &event, NULL, NULL, 1, flat ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
    yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; i < node->count; i++) {
        if (is_map)
            emit_scalar(emitter, node->items[i]->key,
                        needs_quotes(typed, node->items[i]->key, true));
        emit(emitter, typed, node->items[i]);
    }
    if (is_map)
        yaml_mapping_end_event_initialize(&event);
    else
        yaml_sequence_end_event_initialize(&event);
    yaml_emitter_emit(emitter, &event);
}

void lp_yaml_write(FILE *out, const struct lp_node *node)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    regex_t typed;
    if (!yaml_emitter_initialize(&emitter) ||
        regcomp(&typed, TYPED_SPELLINGS, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        abort();
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, 1);
    yaml_emitter_set_width(&emitter, 100);
    yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING);
    yaml_emitter_emit(&emitter, &event);
    yaml_document_start_event_initialize(&event, NULL, NULL, NULL, 1);
    yaml_emitter_emit(&emitter, &event);
    emit(&emitter, &typed, node);
    yaml_document_end_event_initialize(&event, 1);
    yaml_emitter_emit(&emitter, &event);
    yaml_emitter_flush(&emitter);
    yaml_emitter_delete(&emitter);
    regfree(&typed);
}
