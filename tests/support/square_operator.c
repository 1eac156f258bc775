/* A custom operator library with one operator: test.fusefuzz.Square(x) = x * x, on float32.
 *
 * onnxruntime's Python package has no header. Its C API is a table of function pointers whose indices never change,
 * so this file declares only the entries that it calls. With -DEXPONENT=3 the kernel is wrong.
 */
#include <stddef.h>
#include <stdint.h>

#ifndef EXPONENT
#define EXPONENT 2
#endif

/* Version 8 reads none of the members that later versions append to Operator. */
enum { API_VERSION = 8, FLOAT_TYPE = 1, REQUIRED = 0, MAX_RANK = 32 };

enum {
    CREATE_DOMAIN = 26,
    ADD_OPERATOR_TO_DOMAIN = 27,
    ADD_DOMAIN_TO_OPTIONS = 28,
    GET_DATA = 51,
    GET_RANK = 61,
    GET_DIMENSIONS = 62,
    GET_ELEMENT_COUNT = 64,
    GET_SHAPE = 65,
    GET_INPUT = 90,
    GET_OUTPUT = 91,
    RELEASE_SHAPE = 99,
};

typedef void (*Function)(void);
typedef struct {
    const Function *(*get_api)(uint32_t version);
} ApiBase;

typedef struct {
    uint32_t version;
    void *(*create_kernel)(const void *self, const void *api, const void *info);
    const char *(*get_name)(const void *self);
    const char *(*get_provider)(const void *self);
    int (*get_input_type)(const void *self, size_t index);
    size_t (*get_input_count)(const void *self);
    int (*get_output_type)(const void *self, size_t index);
    size_t (*get_output_count)(const void *self);
    void (*compute)(void *kernel, void *context);
    void (*destroy_kernel)(void *kernel);
    int (*get_input_characteristic)(const void *self, size_t index);
    int (*get_output_characteristic)(const void *self, size_t index);
} Operator;

static const Function *api;

/* The entry `index` as a function with the given parameter types. It returns NULL, or an error status. */
#define API(index, ...) ((void *(*)(__VA_ARGS__))api[index])

static void *create_kernel(const void *self, const void *kernel_api, const void *info) { return NULL; }
static const char *get_name(const void *self) { return "Square"; }
static const char *get_provider(const void *self) { return NULL; }
static int get_type(const void *self, size_t index) { return FLOAT_TYPE; }
static size_t get_count(const void *self) { return 1; }
static int get_characteristic(const void *self, size_t index) { return REQUIRED; }
static void destroy_kernel(void *kernel) {}

static void compute_square(void *kernel, void *context) {
    void *input, *output, *shape, *input_data, *output_data;
    size_t rank, element_count;
    int64_t dimensions[MAX_RANK];

    API(GET_INPUT, void *, size_t, void **)(context, 0, &input);
    API(GET_SHAPE, void *, void **)(input, &shape);
    API(GET_RANK, void *, size_t *)(shape, &rank);
    API(GET_DIMENSIONS, void *, int64_t *, size_t)(shape, dimensions, rank);
    API(GET_ELEMENT_COUNT, void *, size_t *)(shape, &element_count);
    ((void (*)(void *))api[RELEASE_SHAPE])(shape);

    API(GET_OUTPUT, void *, size_t, int64_t *, size_t, void **)(context, 0, dimensions, rank, &output);
    API(GET_DATA, void *, void **)(input, &input_data);
    API(GET_DATA, void *, void **)(output, &output_data);
    for (size_t index = 0; index < element_count; index++) {
        float value = ((float *)input_data)[index];
        ((float *)output_data)[index] = EXPONENT == 2 ? value * value : value * value * value;
    }
}

static const Operator square = {
    API_VERSION, create_kernel, get_name, get_provider, get_type, get_count, get_type, get_count, compute_square,
    destroy_kernel, get_characteristic, get_characteristic,
};

void *RegisterCustomOps(void *options, const ApiBase *base) {
    void *domain, *status;
    api = base->get_api(API_VERSION);
    if ((status = API(CREATE_DOMAIN, const char *, void **)("test.fusefuzz", &domain))) return status;
    if ((status = API(ADD_OPERATOR_TO_DOMAIN, void *, const Operator *)(domain, &square))) return status;
    return API(ADD_DOMAIN_TO_OPTIONS, void *, void *)(options, domain);
}
