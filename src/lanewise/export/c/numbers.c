/* Spells numbers as Python and NumPy do. The "C" locale must be in use. */

/* Holds a double's 309 whole digits with their separators, and the longest fraction. */
#define NUMBER_ROOM (512 + LWI_MAX_PRECISION)
#define DOUBLE_DIGITS 17
#define PYTHON_SCIENTIFIC_FROM 1e16

/* A number in the parts between which padding and separators go. */
struct number {
    char lead[4]; /* the sign, and such as "0x" */
    size_t whole; /* how many digits of `rest` are before the point */
    char rest[NUMBER_ROOM];
};

static void set_sign(struct number *out, bool negative, char sign) {
    out->lead[0] = negative ? '-' : sign == '-' ? 0 : sign;
    out->lead[1] = 0;
}

static void spell_character(struct number *out, uint64_t code) {
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out->rest[0] = (char)((more ? 0xFF80 >> more : 0) | code >> 6 * more);
    for (int k = 1; k <= more; k++) out->rest[k] = (char)(0x80 | (code >> 6 * (more - k) & 63));
    out->rest[more + 1] = out->lead[0] = 0;
    out->whole = 0;
}

static void spell_integer(struct number *out, bool negative, uint64_t size,
                          const struct lwi_piece *format) {
    char type = format->type;
    if (type == 'c') {
        spell_character(out, negative ? UINT64_MAX : size);
        return;
    }
    unsigned base = type == 'b' ? 2 : type == 'o' ? 8 : type == 'x' || type == 'X' ? 16 : 10;
    set_sign(out, negative, format->sign);
    if (format->alternate && base != 10) strcat(out->lead, (char[]){'0', type, 0});
    out->whole = 1;
    for (uint64_t left = size; left >= base; left /= base) out->whole++;
    out->rest[out->whole] = 0;
    for (size_t k = out->whole; k--; size /= base)
        out->rest[k] = (type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[size % base];
}

static bool reads_back(const char *text, double size, enum lwi_number number) {
    if (number == LWI_F64) return strtod(text, NULL) == size;
    if (number == LWI_F32) return strtof(text, NULL) == (float)size;
    double step = 0x1p-24, read = strtod(text, NULL);
    while (size >= 2048 * step) step *= 2;
    double below = size == 1024 * step && step > 0x1p-24 ? step / 4 : step / 2;
    if ((int)(size / step) % 2) return read > size - below && read < size + step / 2;
    return read >= size - below && read <= size + step / 2;
}

/* Writes so many significant digits, and gives the power of ten of the first. */
static int round_digits(char *digits, double size, int count) {
    snprintf(digits, NUMBER_ROOM, "%#.*e", count - 1, size);
    int exponent = atoi(digits + count + 2);
    memmove(digits + 1, digits + 2, (size_t)count - 1);
    digits[count] = 0;
    return exponent;
}

static int shortest_digits(char *digits, double size, enum lwi_number number) {
    for (int count = 1; count < DOUBLE_DIGITS; count++) {
        int exponent = round_digits(digits, size, count);
        uint64_t nearest = strtoull(digits, NULL, 10);
        /* A power of two has more room above it than below, so the next up may also do. */
        for (uint64_t tried = nearest; tried <= nearest + 1; tried++) {
            char text[48];
            snprintf(text, sizeof text, "%" PRIu64 "e%d", tried, exponent - count + 1);
            if (reads_back(text, size, number))
                return exponent + sprintf(digits, "%" PRIu64, tried) - count;
        }
    }
    return round_digits(digits, size, DOUBLE_DIGITS);
}

static void place_point(char *out, char *digits, int exponent, bool scientific, bool alternate,
                        bool needs_fraction) {
    int count = (int)strlen(digits), whole = scientific ? 1 : exponent + 1;
    while (!alternate && count > 1 && digits[count - 1] == '0') count--;
    int end = (int)most(count, whole + (needs_fraction && !scientific));
    for (int k = (int)least(whole - 1, 0); k < end; k++) {
        *out++ = k >= 0 && k < count ? digits[k] : '0';
        if (k == whole - 1 && (k < end - 1 || alternate)) *out++ = '.';
    }
    *out = 0;
    if (scientific) sprintf(out, "e%+03d", exponent);
}

/* `number` is the type that the shortest digits must tell the value apart in. */
static void spell_size(char *out, double size, enum lwi_number number,
                       const struct lwi_piece *format) {
    int precision = format->has_precision ? format->precision : 6;
    char type = format->type == 'n' ? 'g' : format->type, digits[NUMBER_ROOM];
    bool alternate = format->alternate, needs_fraction = !format->is_complex;
    if (number == LWI_BF16) type = 'g';
    if (type) {
        char pattern[8];
        bool percent = type == '%';
        snprintf(pattern, sizeof pattern, "%%%s.*%c", alternate ? "#" : "", percent ? 'f' : type);
        snprintf(out, NUMBER_ROOM - 1, pattern, precision, percent ? size * 100 : size);
        if (percent) strcat(out, "%");
    } else if (!isfinite(size)) {
        strcpy(out, isnan(size) ? "nan" : "inf");
    } else if (format->has_precision) {
        precision = (int)most(precision, 1);
        int exponent = round_digits(digits, size, precision);
        bool scientific = exponent < -4 || exponent >= precision - needs_fraction;
        place_point(out, digits, exponent, scientific, alternate, needs_fraction);
    } else {
        double from = format->scientific_from ? format->scientific_from : PYTHON_SCIENTIFIC_FROM;
        int exponent = shortest_digits(digits, size, number);
        bool scientific = size && (size < 1e-4 || size >= from);
        place_point(out, digits, exponent, scientific, alternate, needs_fraction);
    }
}

static void spell_float(struct number *out, double value, enum lwi_number number,
                        const struct lwi_piece *format) {
    spell_size(out->rest, fabs(value), number, format);
    bool negative = signbit(value) && !isnan(value);
    if (format->no_negative_zero && strtod(out->rest, NULL) == 0) negative = false;
    set_sign(out, negative, format->sign);
    out->whole = strspn(out->rest, "0123456789");
}
