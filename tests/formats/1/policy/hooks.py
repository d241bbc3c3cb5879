from handrail import Stage


class Sign(Stage):
    signature: str

    async def wrap_model_call(self, call, proceed):
        return (await proceed(call)).prefixed(self.signature)
