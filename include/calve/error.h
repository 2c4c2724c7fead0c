/* How every Calve function reports failure. */
#ifndef CALVE_ERROR_H
#define CALVE_ERROR_H

#if defined(__GNUC__)
#define CALVE_API __attribute__((visibility("default")))
#define CALVE_MUST_USE __attribute__((warn_unused_result))
#else
#define CALVE_API
#define CALVE_MUST_USE
#endif

/** What a program should do about a failure. Only after CALVE_COMMIT_UNKNOWN may the failing statement have
 *  changed the table. The numbers are stable, and later releases may add more. */
typedef enum calve_status {
    CALVE_OK = 0,
    CALVE_INVALID = 1,        /**< Bad SQL, a wrong type or a bad value. */
    CALVE_USAGE = 2,          /**< An unknown, missing or malformed option or argument. */
    CALVE_NOT_FOUND = 3,      /**< No such table, column, snapshot or file. */
    CALVE_EXISTS = 4,         /**< The name is taken. */
    CALVE_CORRUPT = 5,        /**< A file breaks its format, or contradicts the table's metadata. */
    CALVE_UNSUPPORTED = 6,    /**< Valid, but beyond what Calve handles. */
    CALVE_DENIED = 7,         /**< A read-only table, missing permission or rejected credentials. */
    CALVE_IO = 8,             /**< Storage or the network failed. */
    CALVE_NO_MEMORY = 9,      /**< The machine's memory, or the memory limit, ran out. */
    CALVE_CANCELLED = 10,     /**< The caller asked to stop. */
    CALVE_VERIFY_FAILED = 11, /**< The change did not pass a check, so it was not published. */
    CALVE_CONFLICT = 12,      /**< A concurrent change won. It is safe to try again. */
    CALVE_COMMIT_UNKNOWN = 13 /**< The commit may have landed. Look at the table before trying again. */
} calve_status;

/** Where a person should look. The caller owns it, and it is written only on failure. */
typedef struct calve_error {
    char message[2048]; /**< UTF-8, NUL-terminated. */
} calve_error;

#endif
