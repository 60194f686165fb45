/* Turns a record from a kernel into a printed line or an error's message. */

#define MESSAGE_ROOM 4096

/* Text goes to a file, or into a buffer that drops what does not fit. With neither, it is only
 * measured. */
struct sink {
    FILE *file;
    char *buffer;
    size_t room, length;
};

static _Thread_local char last_message[MESSAGE_ROOM];

const char *LWI(last_error)(void) { return last_message; }

__attribute__((format(printf, 2, 3), cold))
static lw_status fail(lw_status status, const char *pattern, ...) {
    va_list values;
    va_start(values, pattern);
    vsnprintf(last_message, sizeof last_message, pattern, values);
    va_end(values);
    return status;
}

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

static void put_bytes(struct sink *sink, const char *text, size_t length) {
    if (sink->file) fwrite(text, 1, length, sink->file);
    if (sink->buffer) {
        if (length >= sink->room - sink->length) {
            length = sink->room - sink->length - 1;
            while (length && continues_character(text[length])) length--;
            sink->room = sink->length + length + 1;
        }
        memcpy(sink->buffer + sink->length, text, length);
        sink->buffer[sink->length + length] = 0;
    }
    sink->length += length;
}

static void put(struct sink *sink, const char *text) { put_bytes(sink, text, strlen(text)); }

static void pad(struct sink *sink, const struct lwi_piece *format, int64_t count) {
    while (count-- > 0) put(sink, format->fill ? format->fill : " ");
}

/* Zeros go before the whole digits until they and their separators take `width` characters. */
static void put_digits(struct sink *sink, const struct number *number,
                       const struct lwi_piece *format, int64_t width) {
    int64_t run = format->type && strchr("boxX", format->type) ? 4 : 3;
    int64_t whole = (int64_t)number->whole, count = whole;
    if (format->grouping && whole)
        while (count + (count - 1) / run < width) count++;
    for (int64_t left = count; left > 0; left--) {
        put_bytes(sink, left > whole ? "0" : number->rest + whole - left, 1);
        if (format->grouping && left > 1 && (left - 1) % run == 0)
            put_bytes(sink, &format->grouping, 1);
    }
    put(sink, number->rest + whole);
}

static double read_float(const int64_t *word, enum lwi_number number) {
    union { int64_t word; uint16_t half; float single; double whole; } value = {*word};
    switch (number) {
    case LWI_F16: return lwi_from_f16(value.half);
    case LWI_BF16: return lwi_from_bf16(value.half);
    case LWI_F32: return value.single;
    default: return value.whole;
    }
}

/* The rest of the word may hold anything. */
static int64_t read_integer(const int64_t *word, const struct lwi_piece *piece) {
    int unused = 64 - 8 * piece->bytes;
    uint64_t top = (uint64_t)*word << unused;
    return piece->number == LWI_SIGNED ? (int64_t)top >> unused : (int64_t)(top >> unused);
}

static void spell(struct number *out, const int64_t *word, const struct lwi_piece *format) {
    if (format->number >= LWI_F16) {
        /* NumPy formats a float as Python's, but its `str` has no more digits than its type. */
        enum lwi_number digits_of = format->open ? format->number : LWI_F64;
        spell_float(out, read_float(word, format->number), digits_of, format);
        return;
    }
    int64_t value = read_integer(word, format);
    bool negative = format->number == LWI_SIGNED && value < 0;
    uint64_t size = negative ? -(uint64_t)value : (uint64_t)value;
    if (format->type && strchr("eEfFgG%", format->type))
        spell_float(out, negative ? -(double)size : (double)size, LWI_F64, format);
    else
        spell_integer(out, negative, size, format);
}

static void put_number(struct sink *sink, const int64_t *word, const struct lwi_piece *format) {
    struct number number;
    spell(&number, word, format);
    put(sink, number.lead);
    put_digits(sink, &number, format, 0);
}

static void put_complex(struct sink *sink, const int64_t *words, const struct lwi_piece *format) {
    double real = read_float(words, format->number);
    bool has_real = format->type || real != 0 || signbit(real);
    bool brackets = has_real && !format->type && !(format->open && *format->open);
    struct lwi_piece imaginary = *format;
    if (brackets) put(sink, "(");
    if (has_real) {
        put_number(sink, words, format);
        imaginary.sign = '+';
    }
    put_number(sink, words + 1, &imaginary);
    put(sink, brackets ? "j)" : "j");
}

static int64_t count_characters(const char *text) {
    int64_t count = 0;
    for (; *text; text++) count += !continues_character(*text);
    return count;
}

/* A real number whose padding goes between its sign and its digits. */
static void put_split(struct sink *sink, const int64_t *word, const struct lwi_piece *format) {
    struct number number;
    struct sink measure = {0};
    spell(&number, word, format);
    int64_t room = format->width - (int64_t)strlen(number.lead);
    int64_t tail = count_characters(number.rest + number.whole);
    int64_t digits = format->fill && !strcmp(format->fill, "0") ? room - tail : 0;
    put_digits(&measure, &number, format, digits);
    put(sink, number.lead);
    pad(sink, format, room - tail - (int64_t)(measure.length - strlen(number.rest + number.whole)));
    put_digits(sink, &number, format, digits);
}

static void put_field(struct sink *sink, const int64_t *words, const struct lwi_piece *piece) {
    for (const struct lwi_name *name = piece->names; name && name->text; name++)
        if (name->code == read_integer(words, piece)) {
            put(sink, name->text);
            return;
        }
    if (piece->align == '=') {
        put_split(sink, words, piece);
        return;
    }
    char text[2 * NUMBER_ROOM + 32] = "";
    struct sink body = {.buffer = text, .room = sizeof text};
    struct lwi_piece format = *piece;
    if (piece->open) {
        format.has_precision = false;
        format.type = 0;
        put(&body, piece->open);
    }
    (piece->is_complex ? put_complex : put_number)(&body, words, &format);
    if (piece->open) {
        put(&body, piece->close);
        if (piece->has_precision) text[least(piece->precision, (int64_t)body.length)] = 0;
    }
    int64_t spare = most(piece->width - count_characters(text), 0);
    char align = piece->align ? piece->align : piece->open ? '<' : '>';
    int64_t before = align == '>' ? spare : align == '^' ? spare / 2 : 0;
    pad(sink, piece, before);
    put(sink, text);
    pad(sink, piece, spare - before);
}

static void put_record(struct sink *sink, const struct lwi_site *site, const int64_t *record) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    const int64_t *words = record + LWI_REPORT_VALUES;
    for (const struct lwi_piece *piece = site->pieces;; piece++) {
        put_bytes(sink, piece->before, piece->before_length);
        if (piece->number == LWI_END) break;
        put_field(sink, words, piece);
        words += 1 + piece->is_complex;
    }
    uselocale(before);
    if (plain) freelocale(plain);
}

/* The lock keeps the lines of several threads whole. */
static void print_record(const struct lwi_site *site, const int64_t *record) {
    flockfile(stdout);
    put_record(&(struct sink){.file = stdout}, site, record);
    funlockfile(stdout);
}

static lw_status report_failure(const struct lwi_kernel *kernel, const struct lwi_site *site,
                                const int64_t *record) {
    struct sink sink = {.buffer = last_message, .room = sizeof last_message};
    put_record(&sink, site, record);
    put(&sink, kernel->rank > 1 ? "\n  in thread (" : "\n  in thread ");
    for (int axis = 0; axis < kernel->rank; axis++) {
        char index[32];
        snprintf(index, sizeof index, "%s%" PRId64, axis ? ", " : "",
                 record[LWI_REPORT_INDEX + axis]);
        put(&sink, index);
    }
    put(&sink, kernel->rank > 1 ? ") of the kernel " : " of the kernel ");
    put(&sink, kernel->name);
    return site->status;
}
