// Opens cuBLAS by the name given, as a framework does, and says what that costs before and after the first product.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

// The program's own BLAS, which margay's must not call.
void sscal_(void) { puts("the program's sscal"); }

static int has_blas(void) {
  char line[512];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) found |= strstr(line, "libmargay-blas") != NULL;
  fclose(maps);
  return found;
}

int main(int count, char** words) {
  void* cublas = dlopen(words[count - 1], RTLD_NOW | RTLD_GLOBAL);
  void* runtime = dlopen("libcudart.so", RTLD_NOW);
  int (*create)(void**) = dlsym(cublas, "cublasCreate_v2");
  int (*get_version)(void*, int*) = dlsym(cublas, "cublasGetVersion_v2");
  int (*scale)(void*, int, float*, float*, int) = dlsym(cublas, "cublasSscal_v2");
  int (*destroy)(void*) = dlsym(cublas, "cublasDestroy_v2");
  int (*allocate)(float**, size_t) = dlsym(runtime, "cudaMallocHost");

  void* handle = NULL;
  float *x = NULL, three = 3;
  int version = 0;
  if (create(&handle) || get_version(handle, &version) || allocate(&x, sizeof *x)) return 1;
  printf("version %d, loaded %d\n", version / 10000, has_blas());
  *x = 2;
  if (scale(handle, 1, &three, x, 1) || destroy(handle)) return 1;
  printf("%g, loaded %d, visible %d\n", *x, has_blas(), dlsym(RTLD_DEFAULT, "cblas_sgemm") != NULL);
}
