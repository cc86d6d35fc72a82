# Build with: rattler-build build --recipe packaging/conda --channel conda-forge
context:
  version: 0.1.0

package:
  name: margay
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not (linux and x86_64)
  script:
    # The emulator enters programs that have already loaded the system's libstdc++, which may be older than conda's.
    - >-
      cmake -S . -B build-conda -G Ninja -DCMAKE_BUILD_TYPE=Release -DMARGAY_TESTS=OFF
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_PREFIX_PATH="$PREFIX" -DMARGAY_LLVM_CONFIG="$PREFIX/bin/llvm-config"
      -DCMAKE_MODULE_LINKER_FLAGS="$LDFLAGS -static-libstdc++"
    - cmake --build build-conda --target margay
    - cmake --install build-conda

requirements:
  build:
    - clangxx_linux-64 19.*
    - sysroot_linux-64 2.28.*
    - cmake >=3.25
    - ninja
    - pkgconf
  host:
    - eigen
    - elfutils
    - fmt >=9,<12
    - libedit
    - libgfortran5
    - liblzma-devel  # the pkg-config files of elfutils name this and zlib
    - llvmdev 19.*
    - lz4-c
    - nlohmann_json
    - openblas * *pthreads*  # for its static library, which holds LAPACKE too
    - tomlplusplus
    - xxhash
    - zlib
    - zstd
  run:
    - libgfortran5

tests:
  - script:
      - margay --version
      - margay devices h100
      - margay run true
      - test -x "$PREFIX/lib/margay/margay-jit"
      - test -z "$(grep -l 'GLIBCXX_3' "$PREFIX"/lib/margay/libmargay*.so)"

about:
  summary: Run, check, debug and profile CUDA programs without a GPU
  license: Apache-2.0
  license_file: LICENSE
