# Runs at the end of `cmake --install`, and copies the licence of each conda package that is in the bundle.
# ONNX2CPP_ENVIRONMENT is the conda environment that the libraries came from.
cmake_policy(VERSION 3.25)

# These have no shared library: their code is inside the command.
set(header_only cli11 nlohmann_json)
set(bundle "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/onnx2cpp")
set(destination "${CMAKE_INSTALL_PREFIX}/share/doc/onnx2cpp/licences")

file(GLOB unclaimed RELATIVE "${bundle}" "${bundle}/*")
file(GLOB records "${ONNX2CPP_ENVIRONMENT}/conda-meta/*.json")
set(index "")
foreach(record_file IN LISTS records)
  file(READ "${record_file}" record)
  string(REGEX MATCHALL "\"lib/[^/\"]+\\.so[^/\"]*\"" libraries "${record}")
  list(TRANSFORM libraries REPLACE "^\"lib/(.*)\"$" "\\1")
  set(before "${unclaimed}")
  list(REMOVE_ITEM unclaimed ${libraries})
  cmake_path(GET record_file FILENAME name)
  string(REGEX REPLACE "-[^-]+-[^-]+$" "" name "${name}")  # NAME-VERSION-BUILD.json
  if(before STREQUAL unclaimed AND NOT name IN_LIST header_only)
    continue()
  endif()

  foreach(field IN ITEMS version license extracted_package_dir)
    string(JSON ${field} GET "${record}" ${field})
  endforeach()
  file(GLOB texts "${extracted_package_dir}/info/licenses/*" "${extracted_package_dir}/share/licenses/*/*")
  if(NOT texts)
    message(FATAL_ERROR "The licence of ${name} is not in ${extracted_package_dir}. "
      "If conda's cache was cleaned, remove ${ONNX2CPP_ENVIRONMENT} and build again.")
  endif()
  file(INSTALL ${texts} DESTINATION "${destination}/${name}")
  # GCC's packages carry only their exception to the GPL.
  if(license MATCHES "^GPL-3")
    file(INSTALL /usr/share/common-licenses/GPL-3 DESTINATION "${destination}/${name}" OPTIONAL)
  endif()
  string(APPEND index "| ${name} | ${version} | [${license}](${name}) |\n")
endforeach()
if(unclaimed)
  message(FATAL_ERROR "No package of ${ONNX2CPP_ENVIRONMENT} has these libraries, so their licences are unknown: ${unclaimed}")
endif()

file(WRITE "$ENV{DESTDIR}${destination}/README.md"
  "# Bundled libraries\n\nThe command uses these builds from conda-forge, whose recipes name each one's source. "
  "Generated code contains nothing of them.\n\n| Package | Version | Licence |\n|---|---|---|\n${index}")
