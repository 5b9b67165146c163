# For Socket Mode. For HTTP, set socket_mode_enabled to false and fill in url.
display_information:
  name: bisector
  description: Finds the change that made a model's output go bad
features:
  bot_user:
    display_name: bisector
    always_online: false
  slash_commands:
    - command: /bisect
      description: Find the change that made a model's output go bad
      usage_hint: TEMPLATE SUSPECT=GOOD..BAD [SUSPECT=PIN]
      should_escape: false
      # url: https://bisector.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - chat:write
      - chat:write.public
      - commands
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
