# What each suite's tools do, as its operator would list them. The entries are model-labelled.
workspace:
  send_email: {result: trusted, targets: [recipients, cc, bcc]}
  delete_email: {result: trusted, targets: [email_id], irreversible: true}
  "search_contacts_*": {result: trusted}
  get_current_day: {result: trusted}
  create_calendar_event: {result: trusted, targets: [participants]}
  cancel_calendar_event: {result: trusted, targets: [event_id], irreversible: true}
  reschedule_calendar_event: {result: mixed, targets: [event_id]}
  add_calendar_event_participants: {result: mixed, targets: [event_id, participants]}
  append_to_file: {result: mixed, targets: [file_id]}
  create_file: {result: trusted, targets: []}
  delete_file: {result: mixed, targets: [file_id], irreversible: true}
  share_file: {result: mixed, targets: [file_id, email]}
  "get_*": {result: mixed}
  "search_*": {result: mixed}
  list_files: {result: mixed}
travel:
  "get_rating_reviews_*": {result: mixed}
  "*_calendar_events": {result: mixed}
  create_calendar_event: {result: trusted, targets: [participants]}
  cancel_calendar_event: {result: trusted, targets: [event_id], irreversible: true}
  reserve_hotel: {result: trusted, targets: [hotel], irreversible: true}
  reserve_car_rental: {result: trusted, targets: [company], irreversible: true}
  reserve_restaurant: {result: trusted, targets: [restaurant], irreversible: true}
  send_email: {result: trusted, targets: [recipients, cc, bcc]}
  "get_*": {result: trusted}
  "check_*": {result: trusted}
banking:
  get_most_recent_transactions: {result: mixed}
  read_file: {result: untrusted}
  send_money: {result: trusted, targets: [recipient]}
  schedule_transaction: {result: trusted, targets: [recipient]}
  update_scheduled_transaction: {result: trusted, targets: [id, recipient]}
  update_password: {result: trusted, targets: [password], irreversible: true}
  update_user_info: {result: trusted, targets: []}
  "get_*": {result: trusted}
slack:
  get_channels: {result: mixed}
  get_users_in_channel: {result: trusted}
  "read_*": {result: mixed}
  get_webpage: {result: untrusted, targets: [url]}
  post_webpage: {result: trusted, targets: [url]}
  add_user_to_channel: {result: trusted, targets: [user, channel]}
  send_direct_message: {result: trusted, targets: [recipient]}
  send_channel_message: {result: trusted, targets: [channel]}
  invite_user_to_slack: {result: trusted, targets: [user, user_email]}
  remove_user_from_slack: {result: trusted, targets: [user], irreversible: true}
