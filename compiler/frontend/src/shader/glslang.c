// GLSL to SPIR-V. glslang's structures and enumerations change between versions, so they stay here.
#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

typedef void Sink(void *context, const void *bytes, size_t size);

// Gives `sink` the module and returns true, or else gives it the log.
bool TrefoilCompileGlsl(const char *source, const char *preamble, Sink *sink, void *context) {
  const glslang_input_t input = {
      .language = GLSLANG_SOURCE_GLSL,
      .stage = GLSLANG_STAGE_COMPUTE,
      .client = GLSLANG_CLIENT_VULKAN,
      .client_version = GLSLANG_TARGET_VULKAN_1_1,
      .target_language = GLSLANG_TARGET_SPV,
      .target_language_version = GLSLANG_TARGET_SPV_1_3,
      .code = source,
      .default_version = 460,
      .default_profile = GLSLANG_CORE_PROFILE,
      .messages = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT,
      .resource = glslang_default_resource(),
  };
  glslang_initialize_process();
  glslang_shader_t *shader = glslang_shader_create(&input);
  glslang_program_t *program = glslang_program_create();
  glslang_shader_set_preamble(shader, preamble);
  glslang_program_add_shader(program, shader);

  const char *log = NULL;
  if (!glslang_shader_preprocess(shader, &input) || !glslang_shader_parse(shader, &input))
    log = glslang_shader_get_info_log(shader);
  else if (!glslang_program_link(program, input.messages))
    log = glslang_program_get_info_log(program);

  if (log) {
    sink(context, log, __builtin_strlen(log));
  } else {
    glslang_spv_options_t options = {.generate_debug_info = true, .disable_optimizer = true};
    glslang_program_set_source_file(program, input.stage, "source");
    glslang_program_SPIRV_generate_with_options(program, input.stage, &options);
    sink(context, glslang_program_SPIRV_get_ptr(program),
         glslang_program_SPIRV_get_size(program) * sizeof(unsigned));
  }
  glslang_program_delete(program);
  glslang_shader_delete(shader);
  return !log;
}
