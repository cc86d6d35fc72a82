// Stands for cuDNN when built with -DLIBRARY, since the real one is large and may be absent; else for its user.
#include <stdio.h>

#ifdef LIBRARY
int cudnnGetVersion(void) { return 7; }
int cudnnCreate(void** handle) { return handle != NULL; }
int cudnnDestroy(void* handle) { return handle != NULL; }
int cudnnAddTensor(void* handle) { return handle != NULL; }
#else
int cudnnGetVersion(void);
int cudnnCreate(void** handle);
int cudnnDestroy(void* handle);
int cudnnAddTensor(void* handle);

int main(int count, char** words) {
  (void)words;
  void* handle = NULL;
  printf("version %d\n", cudnnGetVersion());
  return cudnnCreate(&handle) || (count > 1 && cudnnAddTensor(handle)) || cudnnDestroy(handle);
}
#endif
