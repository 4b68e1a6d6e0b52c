/* The calls of cuBLAS that the package makes, with the checks of their arguments that its manual lists. */
#include <complex.h>
#include <library_types.h>
#include <math.h>
#include <stdlib.h>

#include "simulator.h"

enum { SUCCESS = 0, INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 }; /* cublasStatus_t */
enum { OP_T = 1, COMPUTE_32F = 68, COMPUTE_64F = 70, GEMM_DEFAULT = -1 };

typedef struct { void *stream; } Handle;
typedef struct { uint64_t address; int64_t row_step, col_step, stride; } Matrix;
typedef struct { Matrix a, b, c; int64_t m, n, k, count; cudaDataType type; double complex alpha; } Product;

int64_t sim_products;

static int64_t size_of(cudaDataType type) {
    return type == CUDA_C_64F ? 16 : type == CUDA_R_64F || type == CUDA_C_32F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

static void *element(const Matrix *matrix, cudaDataType type, int64_t number, int64_t row, int64_t col) {
    int64_t position = number * matrix->stride + row * matrix->row_step + col * matrix->col_step;
    return sim_memory(matrix->address + position * size_of(type), size_of(type), size_of(type));
}

/* For finite numbers. Not every compiler has _Float16. */
static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31;
    return (bits >> 15 ? -1 : 1) * ldexp((bits & 1023) + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
}

static uint16_t to_half(double value) {
    int exponent = fabs(value) < 0x1p-14 ? -14 : ilogb(value);
    return (value < 0) << 15 | (((exponent + 14) << 10) + (int)rint(ldexp(fabs(value), 10 - exponent)));
}

static double complex get(const void *place, cudaDataType type) {
    union { uint32_t bits; float value; } single;
    switch (type) {
        case CUDA_R_32F: return *(float *)place;
        case CUDA_R_64F: return *(double *)place;
        case CUDA_C_32F: return *(float complex *)place;
        case CUDA_C_64F: return *(double complex *)place;
        case CUDA_R_16F: return from_half(*(uint16_t *)place);
        default: single.bits = (uint32_t) * (uint16_t *)place << 16; return single.value;
    }
}

static void put(void *place, cudaDataType type, double complex value) {
    union { float value; uint32_t bits; } single = {creal(value)};
    switch (type) {
        case CUDA_R_32F: *(float *)place = value; break;
        case CUDA_R_64F: *(double *)place = value; break;
        case CUDA_C_32F: *(float complex *)place = value; break;
        case CUDA_C_64F: *(double complex *)place = value; break;
        case CUDA_R_16F: *(uint16_t *)place = to_half(single.value); break;
        default: *(uint16_t *)place = (single.bits + 0x7FFF + (single.bits >> 16 & 1)) >> 16;
    }
}

static void multiply(void *state) {
    Product *p = state;
    for (int64_t number = 0; number < p->count; number++)
        for (int64_t row = 0; row < p->m; row++)
            for (int64_t col = 0; col < p->n; col++) {
                double complex total = 0;
                for (int64_t inner = 0; inner < p->k; inner++)
                    total += get(element(&p->a, p->type, number, row, inner), p->type)
                             * get(element(&p->b, p->type, number, inner, col), p->type);
                put(element(&p->c, p->type, number, row, col), p->type, p->alpha * total);
            }
}

static Matrix matrix(const void *address, int operation, int64_t pitch, int64_t stride) {
    return (Matrix){(uint64_t)address, operation == OP_T ? pitch : 1, operation == OP_T ? 1 : pitch, stride};
}

int cublasCreate_v2(Handle **handle) { *handle = calloc(1, sizeof(Handle)); return SUCCESS; }
int cublasSetStream_v2(Handle *handle, void *stream) { handle->stream = stream; return SUCCESS; }
int cublasSetMathMode(Handle *handle, int mode) { return SUCCESS; }
const char *cublasGetStatusString(int status) { return status == INVALID_VALUE ? "invalid value" : "failure"; }

int cublasGemmStridedBatchedEx_64(Handle *handle, int transa, int transb, int64_t m, int64_t n, int64_t k,
                                  const void *alpha, const void *a, cudaDataType a_type, int64_t lda, long long stride_a,
                                  const void *b, cudaDataType b_type, int64_t ldb, long long stride_b, const void *beta,
                                  void *c, cudaDataType c_type, int64_t ldc, long long stride_c, int64_t count,
                                  int compute_type, int algorithm) {
    int is_double = a_type == CUDA_R_64F || a_type == CUDA_C_64F;
    cudaDataType scale_type = size_of(a_type) == 2 ? CUDA_R_32F : a_type;
    if (m < 1 || n < 1 || k < 1 || lda < (transa == OP_T ? k : m) || ldb < (transb == OP_T ? n : k) || ldc < m)
        return INVALID_VALUE;
    if (a_type != b_type || a_type != c_type || compute_type != (is_double ? COMPUTE_64F : COMPUTE_32F)
        || algorithm != GEMM_DEFAULT || get(beta, scale_type) != 0)
        return NOT_SUPPORTED;
    Product product = {matrix(a, transa, lda, stride_a), matrix(b, transb, ldb, stride_b), matrix(c, 0, ldc, stride_c),
                       m, n, k, count, a_type, get(alpha, scale_type)};
    sim_products++;
    return sim_queue(handle->stream, multiply, &product, sizeof product) ? EXECUTION_FAILED : SUCCESS;
}
