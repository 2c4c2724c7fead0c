/* test_claims.c: the verifier's check of recorded bounds, on values that lie close to them. */
#include "support/check.h"
#include "verify/claims.h"

enum { LONGEST = 10 };

/* Nearly all bytes are 0, so that values share long prefixes, and look like each other's padding. */
static calve_bytes random_bytes(uint8_t *room, size_t size, uint64_t *seed) {
    static const uint8_t BYTES[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xFF};
    for (size_t i = 0; i < size; i++) room[i] = BYTES[test_random(seed) % sizeof BYTES];
    return (calve_bytes){room, size};
}

TEST(bytes_are_refused_just_when_they_lie_outside_their_bounds) {
    calve_arena arena = {0};
    calve_column batch = {0};
    calve_field field = {1, "b", calve_type_of(CALVE_BINARY)};
    CHECK_OK(calve_column_init(&batch, calve_type_nested(&arena, CALVE_STRUCT, &field, 1), &test_error));
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        uint8_t room[3][LONGEST];
        calve_bytes drawn[3];
        for (size_t i = 0; i < 3; i++)
            drawn[i] = random_bytes(room[i], test_random(&seed) % (LONGEST + 1), &seed);
        calve_metrics metrics = {.field_id = 1};
        if (round % 5) metrics.lower = drawn[1];
        if (round % 7) metrics.upper = drawn[2];
        bool outside = (metrics.lower.data && calve_bytes_compare(drawn[0], metrics.lower) < 0) ||
                       (metrics.upper.data && calve_bytes_compare(drawn[0], metrics.upper) > 0);

        calve_column_clear(&batch);
        CHECK_OK(calve_column_append_value(batch.children, &(calve_value){.valid = true, .bytes = drawn[0]},
                                           1, &test_error));
        CHECK_OK(calve_column_extend(&batch, NULL, 1, &test_error));
        calve_claims claims = {0};
        calve_entry entry = {.path = "file", .metrics = &metrics, .metrics_count = 1};
        assert_int_equal(calve_claims_check(&claims, &(calve_metadata){0}, &entry, &batch, &test_error),
                         outside ? CALVE_VERIFY_FAILED : CALVE_OK);
        calve_claims_free(&claims);
    }
    calve_column_free(&batch);
    calve_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_refused_just_when_they_lie_outside_their_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
