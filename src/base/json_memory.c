/* json_memory.c: see json_memory.h. */
#include "base/json_memory.h"

#include <stdatomic.h>

#include "base/mem.h"

/* Jansson 2.14's structures as glibc's malloc() rounds them, without their text. A member has its entry and
 * up to two hash buckets, and an element up to two slots. */
enum { OBJECT = 224, MEMBER = 112, ARRAY = 128, ELEMENT = 16, STRING = 80, NUMBER = 32 };

size_t calve_json_weight(const json_t *json) {
    if (json_is_string(json)) return STRING + json_string_length(json);
    if (!json_is_object(json) && !json_is_array(json)) return json_is_number(json) ? NUMBER : 0;
    size_t weight = json_is_object(json) ? OBJECT : ARRAY;
    for (size_t i = 0; i < json_array_size(json); i++)
        weight += ELEMENT + calve_json_weight(json_array_get(json, i));
    const char *key;
    json_t *object = (json_t *)json, *value;
    json_object_foreach(object, key, value) weight += MEMBER + strlen(key) + calve_json_weight(value);
    return weight;
}

/* Every value is first taken for a number in an array, and every key for a string. */
size_t calve_json_text_weight(calve_bytes text) {
    size_t weight = text.size + NUMBER;
    for (size_t i = 0; i < text.size; i++) {
        switch (text.data[i]) {
        case '{': weight += OBJECT + ELEMENT + NUMBER; break;
        case '[': weight += ARRAY + ELEMENT + NUMBER; break;
        case ',': weight += ELEMENT + NUMBER; break;
        case ':': weight += MEMBER - ELEMENT - (STRING - NUMBER); break;
        case '"':
            weight += STRING - NUMBER;
            while (++i < text.size && text.data[i] != '"') i += text.data[i] == '\\';
            break;
        default: break;
        }
    }
    return weight;
}

calve_status calve_json_load(json_t **out, json_error_t *problem, calve_bytes text, size_t flags,
                             calve_error *err) {
    *out = NULL;
    json_error_t unwanted;
    if (!problem) problem = &unwanted;
    size_t weight = calve_json_text_weight(text);
    calve_status st = calve_mem_charge(weight, err);
    CALVE_TRY(calve_error_wrap(err, st, "JSON that needs %zu KB", weight >> 10));
    *out = json_loadb(text.data ? (const char *)text.data : "", text.size, flags, problem);
    calve_mem_refund(weight);
    bool ran_out = !*out && (!problem->text[0] || json_error_code(problem) == json_error_out_of_memory);
    return ran_out ? calve_error_nomem(err) : CALVE_OK;
}

struct calve_json_account {
    atomic_size_t members, weight;
};

calve_status calve_json_account_join(calve_json_account **out, calve_json_account *other, size_t weight,
                                     calve_error *err) {
    CALVE_TRY(calve_allocated(*out = other ? other : CALVE_NEW(calve_json_account, 1), err));
    (*out)->members++;
    calve_status st = calve_mem_charge(weight, err);
    if (st == CALVE_OK) {
        (*out)->weight += weight;
    } else {
        calve_json_account_leave(*out);
        *out = NULL;
    }
    return st;
}

void calve_json_account_leave(calve_json_account *account) {
    if (!account || --account->members) return;
    calve_mem_refund(account->weight);
    calve_free(account);
}
