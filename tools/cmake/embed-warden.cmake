# cmake -DPROGRAM=<file> -DSOURCE=<file> -P embed-warden.cmake writes a source that holds that program.
file(READ ${PROGRAM} bytes HEX)
string(REGEX REPLACE "(................................)" "\\1\n" bytes ${bytes})
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes ${bytes})
file(WRITE ${SOURCE} "#include \"remote/warden/image.hpp\"

std::span<const unsigned char> anear::detail::warden_image() noexcept {
  static constexpr unsigned char bytes[] = {  // NOLINT(modernize-avoid-c-arrays)
${bytes}};
  return bytes;
}
")
