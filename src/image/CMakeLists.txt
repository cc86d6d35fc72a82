find_package(PkgConfig REQUIRED)
pkg_check_modules(margay_codecs REQUIRED IMPORTED_TARGET GLOBAL libzstd liblz4)
# The audit library links only the files that it needs of this.
margay_folder(image BY_FILE USES base LINKS PkgConfig::margay_codecs)
