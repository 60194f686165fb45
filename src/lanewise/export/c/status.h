#ifndef LW_DEFINED_lw_status
#define LW_DEFINED_lw_status
typedef enum lw_status {
    LW_OK = 0,
    LW_BAD_ARGUMENT = 1, /* the call was refused, and no thread ran */
    LW_DEVICE_ERROR = 2, /* the processor, the GPU or a LANEWISE_ variable is at fault */
    /* A check failed, or the kernel raised an exception of this class. */
    LW_INDEX_ERROR = 3,
    LW_ZERO_DIVISION_ERROR = 4,
    LW_OVERFLOW_ERROR = 5,
    LW_ASSERTION_ERROR = 6,
    LW_VALUE_ERROR = 7,
    LW_OTHER_ERROR = 8
} lw_status;
#endif
