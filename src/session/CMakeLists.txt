find_package(nlohmann_json REQUIRED)
# The NVTX library links only the files that it needs of this.
margay_folder(session BY_FILE USES base LINKS nlohmann_json::nlohmann_json)
